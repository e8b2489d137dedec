check_PROGRAMS += %D%/test_pinned
%C%_test_pinned_SOURCES = %D%/hashes.c tests/formats/cases.c $(test_sources)
%C%_test_pinned_CPPFLAGS = $(test_cppflags) -DPINNED_HASHES_PATH='"$(abs_srcdir)/%D%/hashes.txt"'
%C%_test_pinned_LDADD = $(test_libraries)
EXTRA_DIST += %D%/hashes.txt
