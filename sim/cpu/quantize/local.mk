kernel_sources += %D%/common_kernels.c %D%/f32_kernels.c %D%/f64_kernels.c %D%/codec_kernels.c
library_sources += %D%/codec.c %D%/codec.h
library_sources += %D%/bit_range_kernels.h %D%/block_param_kernels.h %D%/calibrate.c \
	%D%/entries.c %D%/entries.h %D%/error_lanes.h %D%/error_loop.h %D%/estimates.h \
	%D%/exact_errors.h %D%/kernels.h %D%/lanes.h %D%/maxima.h %D%/outputs.c %D%/outputs.h \
	%D%/pairwise_sum.h %D%/pass.c %D%/pass.h %D%/random_words.h %D%/reduce.c %D%/reduce.h \
	%D%/segment_energies.h %D%/segment_reduction.h %D%/statistics.c %D%/statistics.h \
	%D%/term_kernels.h %D%/tiling.c %D%/tiling.h %D%/typed_kernels.h
