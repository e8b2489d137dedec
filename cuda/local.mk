# The back end is a loadable module. Only runtime/ includes CUDA's headers, so the mock compiles it
# again, and shares the rest.
EXTRA_LTLIBRARIES = %D%/liblaunch.la %D%/libruntime.la
CLEANFILES += $(EXTRA_LTLIBRARIES)
%C%_liblaunch_la_SOURCES = %D%/backend.c %D%/backend.h $(common_kernel_headers)
%C%_liblaunch_la_SOURCES += %D%/launch/calibration.c %D%/launch/calibration.h %D%/launch/contract.c
%C%_liblaunch_la_SOURCES += %D%/launch/contract.h %D%/launch/copy.c %D%/launch/family.c
%C%_liblaunch_la_SOURCES += %D%/launch/family.h %D%/launch/geometry.c
%C%_liblaunch_la_SOURCES += %D%/launch/out_of_core.c %D%/launch/partition.c %D%/launch/partition.h
%C%_liblaunch_la_SOURCES += %D%/launch/pools.c %D%/launch/quantize.c %D%/launch/row_errors.c
%C%_liblaunch_la_SOURCES += %D%/launch/scorer.c
%C%_liblaunch_la_SOURCES += %D%/launch/scorer.h %D%/launch/sort.c %D%/launch/stage.c
%C%_liblaunch_la_SOURCES += %D%/launch/stage.h %D%/launch/step_launches.c
%C%_liblaunch_la_SOURCES += %D%/launch/steps.c %D%/launch/tiling.c %D%/launch/tiling.h
%C%_liblaunch_la_SOURCES += %D%/launch/vectors.c %D%/launch/vectors.h
%C%_liblaunch_la_SOURCES += %D%/launch/codec.c %D%/launch/codec.h
cuda_runtime_sources = %D%/runtime/cub.h %D%/runtime/device.c %D%/runtime/driver.h %D%/runtime/gpu.h \
	%D%/runtime/libraries.c %D%/runtime/memory.c %D%/runtime/modules.c
%C%_libruntime_la_SOURCES = $(cuda_runtime_sources)
%C%_libruntime_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)

# Links all of the libtool archives among the prerequisites.
backend_archives = $(foreach la,$(filter %/liblaunch.la %/libruntime.la,$^),$(dir $(la)).libs/$(notdir $(la:.la=.a)))
link_backend = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(CC) $(CFLAGS) $(OPENMP_CFLAGS) $(LDFLAGS) -shared -o $@ \
	-Wl,--whole-archive $(backend_archives) -Wl,--no-whole-archive

common_kernel_headers = %D%/kernels/blocks.h %D%/kernels/panels.h %D%/kernels/pools.h \
	%D%/kernels/row_errors.h \
	%D%/kernels/sort.h %D%/kernels/steps.h %D%/kernels/tensors.h %D%/kernels/tile.h %D%/kernels/tiled_sums.h
common_kernel_inputs = %D%/kernels/common.cu $(common_kernel_headers) $(kernel_headers) \
	$(wildcard $(addprefix $(srcdir)/sim/,numerics/*.h numerics/*/*.h plan/*.h)) \
	sim/tensor/copy.h sim/tensor/elements.h
kernel_cppflags = -DNZ_KERNELS -I$(srcdir) -I$(srcdir)/sim -I$(srcdir)/formats -Iformats
family_kernels = $(modules:.so=.32.fatbin) $(modules:.so=.64.fatbin)
EXTRA_DIST += %D%/runtime/cub.cu %D%/kernels/common.cu %D%/bundle/pack.sh %D%/bundle/run.sh \
	$(wildcard $(srcdir)/bench/gpu_*.py) bench/pytorch_formats.py

.PHONY: gpu-bundle

cuda_modules = numzoo-plugins/cuda/common.fatbin numzoo-plugins/cuda/backend.so
CLEANFILES += %D%/runtime/cub.o $(cuda_modules) $(family_kernels)

if INSTALL_CUDA
cudadir = $(moduledir)/cuda
cuda_DATA = $(cuda_modules)
module_DATA += $(family_kernels)
endif

if HAVE_CUDA
compile_kernels = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(KERNEL_NVCCFLAGS) $(NVCCFLAGS) $(kernel_cppflags) $< -o $@

# Building a plugin removes the kernels beside it, so they come after it.
numzoo-plugins/%.32.fatbin: formats/%.c numzoo-plugins/%.so $(kernel_headers) compiler-settings
	$(compile_kernels) -DNZ_CARRIER=32
numzoo-plugins/%.64.fatbin: formats/%.c numzoo-plugins/%.so $(kernel_headers) compiler-settings
	$(compile_kernels) -DNZ_CARRIER=64
numzoo-plugins/cuda/common.fatbin: $(common_kernel_inputs) compiler-settings
	$(compile_kernels)

%D%/runtime/cub.o: %D%/runtime/cub.cu %D%/runtime/cub.h compiler-settings
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(filter-out -fatbin,$(KERNEL_NVCCFLAGS)) $(NVCCFLAGS) \
		-c -O2 -Xcompiler=-fPIC,-fvisibility=hidden $< -o $@

# The driver is the first CUDA dependency, so that a machine without a GPU names it as missing.
numzoo-plugins/cuda/backend.so: %D%/liblaunch.la %D%/libruntime.la %D%/runtime/cub.o libnumzoo.la
	$(link_backend) %D%/runtime/cub.o .libs/libnumzoo.so $(CUDA_LDFLAGS) -lcuda -lcublas \
		-lcudart_static -lstdc++ -lm -Wl,--no-undefined,--exclude-libs,libcudart_static.a \
		-Wl,--enable-new-dtags,-rpath,'$$ORIGIN/../..:$(CUDA_LIBDIR)'

bundle = numzoo-gpu-$(PACKAGE_VERSION).tar.gz
CLEANFILES += $(bundle)

# `all` runs a make of its own, which must not race with this one for the same files.
gpu-bundle: all
	$(MAKE) $(AM_MAKEFLAGS) $(cuda_modules) $(family_kernels) tests/cuda/test_gpu
	$(srcdir)/%D%/bundle/pack.sh $(srcdir) $(bundle)
else
gpu-bundle:
	@echo 'The bundle needs nvcc: $(CUDA_STATUS).' >&2; exit 1
endif
