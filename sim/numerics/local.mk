library_sources += %D%/accumulator/outputs.h %D%/accumulator/config.h \
	%D%/accumulator/groups.h %D%/accumulator/lanes.h %D%/accumulator/orders.h \
	%D%/accumulator/random_bits.h %D%/accumulator/registers.h %D%/accumulator/steps.h \
	%D%/interval.h %D%/kulisch.h %D%/pool_windows.h %D%/bit_range.h %D%/values.h
library_sources += %D%/binned_sum.h %D%/median.c %D%/median.h %D%/row_errors.c \
	%D%/row_errors.h %D%/totals.c %D%/totals.h
