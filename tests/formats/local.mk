check_PROGRAMS += %D%/test_formats
%C%_test_formats_SOURCES = %D%/codecs.c %D%/codes.c %D%/error_sums.c %D%/fixtures.c %D%/fixtures.h %D%/gradients.c \
	%D%/identity.c %D%/nonfinite.c %D%/printing.c %D%/saturation.c %D%/scale_rules.c \
	%D%/fast_paths.c %D%/plans.c %D%/specs.c %D%/suite.c %D%/values.c \
	%D%/cases.c $(test_sources)
%C%_test_formats_CPPFLAGS = $(test_cppflags)
%C%_test_formats_LDADD = $(test_libraries)

EXTRA_DIST += %D%/peers/compare_with_peers.py %D%/peers/mase_cases.py %D%/peers/requirements.txt
