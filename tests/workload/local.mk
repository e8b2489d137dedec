# For complete_audit.c.
complete_audit_ldflags = -Wl,--wrap=nz_audit_outputs

check_PROGRAMS += %D%/test_workloads
%C%_test_workloads_SOURCES = %D%/audits.c %D%/cases.c %D%/cases.h %D%/examples.c %D%/exactness.c \
	%D%/all_algorithms.c %D%/all_algorithms.h %D%/bit_ranges.c %D%/small_integers.c %D%/residuals.c \
	%D%/accumulator_specs.c %D%/accumulators.c %D%/fused_steps.c %D%/tensor_cores.c \
	%D%/jobs.c %D%/row_stats.c %D%/suite.c %D%/invalid_workloads.c \
	%D%/block_sums.c %D%/byte_kernels.c %D%/complete_audit.c $(test_sources)
%C%_test_workloads_CPPFLAGS = $(test_cppflags)
%C%_test_workloads_LDADD = $(test_libraries)
%C%_test_workloads_LDFLAGS = $(complete_audit_ldflags)

EXTRA_DIST += %D%/peers/compare_with_peers.py
