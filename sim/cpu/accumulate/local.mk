library_sources += %D%/fused_step.h %D%/fusion.c %D%/fusion.h %D%/step_kernels.h \
	%D%/step_tile.h %D%/step_traces.h %D%/step_words.h %D%/steps.c %D%/steps.h
kernel_sources += %D%/f32_step_kernels.c %D%/f64_step_kernels.c
