library_sources += %D%/host_device.h %D%/error.c %D%/error.h %D%/prefetch.h %D%/inexact_flag.h %D%/isa.c %D%/isa.h %D%/memory.c %D%/memory.h \
	%D%/random.c %D%/random.h %D%/settings.c %D%/transpose_4x4.h %D%/text.c %D%/text.h
library_sources += %D%/float_state.h %D%/parallel.c %D%/parallel.h %D%/scope.c %D%/scope.h \
	%D%/threads.c %D%/threads.h %D%/unicode.c %D%/unicode.h
pkginclude_HEADERS += sim/numzoo/text.h
