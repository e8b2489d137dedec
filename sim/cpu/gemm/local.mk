blasdir = $(moduledir)/blas
blas_DATA = numzoo-plugins/blas/openblas.so
CLEANFILES += $(blas_DATA)
EXTRA_DIST += %D%/openblas_module.c

numzoo-plugins/blas/openblas.so: %D%/openblas_module.c %D%/openblas_module.h config.status
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CC) $(AM_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) -shared -fPIC \
		$< $(LDFLAGS) $(BLAS_LIBS) -o $@

library_sources += %D%/bit_ranges.c %D%/blas.c %D%/blas.h %D%/contract.c %D%/contract.h \
	%D%/direct.c %D%/epilogue.c %D%/gemm.c %D%/int16.c %D%/kernels.h %D%/offsets.c %D%/offsets.h \
	%D%/openblas_module.h %D%/recompute_exact.c %D%/residuals.c \
	%D%/residuals.h %D%/tiles.c %D%/winograd.c %D%/winograd.h %D%/words.h %D%/worker.c %D%/worker.h
library_sources += %D%/block_sums.c %D%/block_sums.h %D%/word_vectors.h
kernel_sources += %D%/block_sum_kernels.c %D%/int16_kernels.c %D%/packing_kernels.c %D%/panel_kernels.c \
	%D%/sum_kernels.c %D%/winograd_kernels.c
