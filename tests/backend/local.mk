# tests/cuda runs the same cases on the mock and on a GPU.
entry_test_sources = %D%/entries.c %D%/entries.h tests/formats/fixtures.c

check_PROGRAMS += %D%/test_cpu
%C%_test_cpu_SOURCES = $(entry_test_sources) %D%/on_cpu.c $(test_sources)
%C%_test_cpu_CPPFLAGS = $(test_cppflags)
%C%_test_cpu_LDADD = $(test_libraries)
