library_sources += %D%/automatic.c %D%/automatic.h %D%/codes.c %D%/experts.c %D%/experts.h \
	%D%/explain.c %D%/gradients.c %D%/lloyd_max.c %D%/lloyd_max.h %D%/operand.c %D%/operand.h \
	%D%/quantizer.c %D%/quantizer.h %D%/round.c
library_sources += %D%/explain_codec.c %D%/explain_codec.h
