check_PROGRAMS += %D%/test_process
%C%_test_process_SOURCES = %D%/caller_state.c %D%/interrupts.c %D%/operations.c %D%/operations.h \
	%D%/threads.c $(test_sources)
%C%_test_process_CPPFLAGS = $(test_cppflags) -DTEST_LOCALE_DIRECTORY='"$(abs_builddir)/%D%"'
%C%_test_process_LDFLAGS = -Wl,--wrap=clock_gettime
%C%_test_process_LDADD = $(test_libraries)
EXTRA_%C%_test_process_DEPENDENCIES = %D%/comma/LC_NUMERIC

# localedef exits with 1 after warning about the categories that the source leaves out.
%D%/comma/LC_NUMERIC: %D%/comma.locale
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { localedef -c --quiet -i $< ./$(@D) 2>/dev/null; rm -rf $(@D)/LC_MESSAGES; test -s $@; }

CLEANFILES += %D%/comma/LC_*
EXTRA_DIST += %D%/comma.locale
