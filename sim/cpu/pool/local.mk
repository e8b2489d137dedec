library_sources += %D%/pool.c %D%/pool.h
kernel_sources += %D%/pool_kernels.c
