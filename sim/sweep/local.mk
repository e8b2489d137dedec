experiment_sources = %D%/choices.c %D%/document.c %D%/document.h %D%/experiment.c %D%/experiment.h \
	%D%/inputs.c %D%/sources.c %D%/tasks.c %D%/values.c
library_sources += $(experiment_sources) formats/mase.c formats/mase.h
library_sources += %D%/arena.c %D%/arena.h %D%/codes_file.c %D%/columns.c %D%/compare.c \
	%D%/dispatch.c %D%/dispatch.h %D%/grid.c %D%/grid.h %D%/identity.c %D%/identity.h \
	%D%/journal.c %D%/journal.h %D%/lock_file.c %D%/lock_file.h %D%/merge.c %D%/messages.c \
	%D%/messages.h %D%/overwrite.c %D%/plan.c %D%/rank_messages.c %D%/rank_messages.h \
	%D%/record.c %D%/record.h %D%/results.c %D%/results.h %D%/results_file.c %D%/results_file.h \
	%D%/resume_state.c %D%/resume_state.h %D%/selection.c %D%/selection.h %D%/shape_check.c \
	%D%/sweep.c %D%/worker.c %D%/worker.h
