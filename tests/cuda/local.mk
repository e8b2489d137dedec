device_test_sources = %D%/devices.h %D%/passes.c %D%/suite.c %D%/workloads.c \
	tests/formats/cases.c tests/formats/codecs.c tests/formats/codes.c tests/formats/gradients.c \
	tests/formats/nonfinite.c tests/formats/saturation.c tests/formats/scale_rules.c \
	tests/formats/values.c tests/workload/cases.c tests/workload/examples.c \
	tests/workload/complete_audit.c $(verify_sample_sources) $(entry_test_sources) $(test_sources)

# The back end and the kernels take numzoo's functions, and the mock's, from the test program.
device_test_ldflags = -export-dynamic -Wl,--whole-archive,.libs/libinternal.a,--no-whole-archive \
	$(complete_audit_ldflags) $(verify_sample_ldflags)

check_PROGRAMS += %D%/test_mock
%C%_test_mock_SOURCES = $(device_test_sources) %D%/on_mock.c %D%/mock/cub.c \
	%D%/mock/cublas_v2.h %D%/mock/cuda.h %D%/mock/device.c %D%/mock/device.h \
	%D%/mock/gemm.c %D%/mock/memory.c %D%/mock/mock.h %D%/mock/threads.c
%C%_test_mock_CPPFLAGS = -I$(srcdir)/%D%/mock $(test_cppflags) \
	-DMOCK_KERNELS='"$(abs_builddir)/%D%/kernels"'
%C%_test_mock_LDADD = $(BLAS_LIBS) $(test_libraries)
%C%_test_mock_LDFLAGS = $(device_test_ldflags)
EXTRA_%C%_test_mock_DEPENDENCIES = $(mock_kernels)

# They have the file names that the library looks for.
mock_kernels = $(family_kernels:numzoo-plugins/%=%D%/kernels/%) %D%/kernels/common.fatbin
mock_kernels += %D%/kernels/cuda/backend.so %D%/kernels/my_format.so %D%/kernels/my_format.64.fatbin
CLEANFILES += $(mock_kernels)
compile_for_mock = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(CC) $(CFLAGS) -O1 -g1 $(NUMERIC_CFLAGS) \
	-fPIC -shared $(kernel_cppflags) -include $(srcdir)/%D%/mock/device.h -x c $< -lm -o $@

%D%/kernels/%.32.fatbin: formats/%.c $(kernel_headers) %D%/mock/device.h
	$(compile_for_mock) -DNZ_CARRIER=32
%D%/kernels/%.64.fatbin: formats/%.c $(kernel_headers) %D%/mock/device.h
	$(compile_for_mock) -DNZ_CARRIER=64
$(codec_modules:numzoo-plugins/%.so=%D%/kernels/%.32.fatbin): $(codec_headers)
%D%/kernels/common.fatbin: $(common_kernel_inputs) %D%/mock/device.h
	$(compile_for_mock)

# The mock's headers replace CUDA's.
EXTRA_LTLIBRARIES += %D%/libruntime.la
%C%_libruntime_la_SOURCES = $(cuda_runtime_sources)
%C%_libruntime_la_CPPFLAGS = -I$(srcdir)/%D%/mock $(AM_CPPFLAGS)
%D%/kernels/cuda/backend.so: cuda/liblaunch.la %D%/libruntime.la
	$(link_backend) -lm

# The template serves as a user's plugin. Building the module removes any kernels beside it.
%D%/kernels/my_format.so: formats/template.c $(plugin_headers) numzoo-plugin
	$(AM_V_GEN)$(MKDIR_P) $(@D) && CC='$(CC)' CFLAGS='-O0' NVCC= ./numzoo-plugin build $< -o $@
%D%/kernels/my_format.64.fatbin: formats/template.c %D%/kernels/my_format.so %D%/mock/device.h
	$(compile_for_mock) -DNZ_CARRIER=64

EXTRA_PROGRAMS += %D%/test_gpu
%C%_test_gpu_SOURCES = $(device_test_sources) %D%/on_gpu.c
%C%_test_gpu_CPPFLAGS = $(test_cppflags)
%C%_test_gpu_LDADD = $(test_libraries)
%C%_test_gpu_LDFLAGS = $(device_test_ldflags)
CLEANFILES += %D%/test_gpu
