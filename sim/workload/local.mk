library_sources += %D%/conv.c %D%/conv_shape.c %D%/einsum.c %D%/einsum_shape.c \
	%D%/equation.c %D%/expert_operand.c %D%/expert_operand.h %D%/job.c %D%/memory_location.c \
	%D%/memory_location.h %D%/operand_cache.c %D%/operand_cache.h %D%/operation.c \
	%D%/operation.h %D%/pool_shape.c %D%/pool.c %D%/role_result.c %D%/role_result.h \
	%D%/shapes.c %D%/shapes.h

library_sources += %D%/audit.c %D%/audit.h %D%/audit_steps.c %D%/audit_steps.h \
	%D%/audit_sum.c %D%/audit_sum.h
