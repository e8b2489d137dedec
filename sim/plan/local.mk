library_sources += %D%/contraction.c %D%/contraction.h %D%/planner.c %D%/planner.h \
	%D%/simulation.c %D%/simulation.h %D%/convolution.h %D%/pool.h
library_sources += %D%/block_scales.h %D%/block_sums.c %D%/block_sums.h
library_sources += %D%/block_layout.c %D%/block_layout.h %D%/calibration.c %D%/calibration.h \
	%D%/operand.h %D%/quantize_plan.c %D%/quantize_plan.h %D%/quantize_request.h %D%/sample.h
library_sources += %D%/accumulator/accumulator.c %D%/accumulator/accumulator.h \
	%D%/accumulator/stage_spec.c %D%/accumulator/stage_spec.h %D%/accumulator/tensor_cores.c
