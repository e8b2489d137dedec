verify_sample_sources = %D%/verify_sample.c %D%/verify_sample.h
verify_sample_ldflags = -Wl,--wrap=nz_check_group

check_PROGRAMS += %D%/test_oracle
%C%_test_oracle_SOURCES = %D%/test_oracle.c $(verify_sample_sources) $(test_sources)
%C%_test_oracle_CPPFLAGS = $(test_cppflags) -DFAULTY_PLUGINS='"$(abs_builddir)/%D%/faulty"'
%C%_test_oracle_LDADD = $(test_libraries)
%C%_test_oracle_LDFLAGS = $(verify_sample_ldflags)
EXTRA_%C%_test_oracle_DEPENDENCIES = %D%/faulty/block_fp.so

%D%/faulty/block_fp.so: %D%/faulty_block_fp.c formats/block_fp.c $(plugin_headers) numzoo-plugin
	$(AM_V_GEN)$(MKDIR_P) $(@D) && CC='$(CC)' CFLAGS='-O0' NVCC= ./numzoo-plugin build $< -o $@

EXTRA_DIST += %D%/faulty_block_fp.c
CLEANFILES += %D%/faulty/block_fp.so
