library_sources += %D%/audit_operand.c %D%/audit_operand.h %D%/blocking.c %D%/blocking.h \
	%D%/calibrate.c %D%/calibrate.h %D%/check_auto.c %D%/check_elements.c \
	%D%/check_exhaustive.c %D%/check_group.c %D%/check_random.c %D%/check_stats.c \
	%D%/check_tensor.c %D%/checks.h %D%/family_formats.c %D%/oracle.c %D%/oracle.h \
	%D%/value_set.c %D%/verify_case.c %D%/verify.c %D%/verify.h
library_sources += %D%/check_codec.c %D%/check_codec_blocks.c %D%/codec.c
