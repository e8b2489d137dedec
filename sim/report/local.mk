library_sources += %D%/analytic.c %D%/costs.c %D%/diagnosis.c %D%/diagnosis.h %D%/groups.c \
	%D%/latex.c %D%/notes.c %D%/pooling.c %D%/records.c %D%/records.h %D%/report.c \
	%D%/selection.c %D%/summary.c %D%/summary.h %D%/table.c %D%/table.h %D%/words.c
pkginclude_HEADERS += sim/numzoo/analytic.h sim/numzoo/report.h sim/numzoo/words.h
