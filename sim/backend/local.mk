library_sources += %D%/backend.c %D%/backend.h %D%/cpu.c %D%/gather.c %D%/gather.h %D%/memory.c %D%/memory.h
library_sources += %D%/dense.c sim/cpu/sort/sort.c sim/cpu/sort/sort.h sim/numerics/sorted.h sim/tensor/elements.h
library_sources += %D%/select/device.c %D%/select/self_check.c %D%/select/self_check.h
pkginclude_HEADERS += sim/numzoo/device.h
