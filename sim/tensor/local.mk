library_sources += %D%/copy.c %D%/copy.h %D%/copy_kernels.h %D%/file.c %D%/file.h %D%/generate.c %D%/generate.h \
	%D%/hdf5_datasets.c %D%/hdf5_file.c %D%/hdf5_file.h %D%/input.c %D%/input.h %D%/load.c %D%/npy.c %D%/npz.c \
	%D%/output.c %D%/output.h %D%/read.c %D%/read.h %D%/readers.c %D%/readers.h \
	%D%/safetensors.c %D%/scaled_load.c %D%/shards.c %D%/tensor.c %D%/tensor.h
kernel_sources += %D%/copy_kernels.c
pkginclude_HEADERS += sim/numzoo/files.h
library_sources += %D%/checkpoint/axes.c %D%/checkpoint/axes.h %D%/checkpoint/axis_overrides.c \
	%D%/checkpoint/config.c %D%/checkpoint/directory.c \
	%D%/checkpoint/directory.h %D%/checkpoint/expert_layout.c %D%/checkpoint/memory.c \
	%D%/checkpoint/names.c %D%/checkpoint/names.h %D%/checkpoint/open.c %D%/checkpoint/packed.c \
	%D%/checkpoint/quantized.h %D%/checkpoint/roles.c %D%/checkpoint/scale_shape.c \
	%D%/checkpoint/scales.c
pkginclude_HEADERS += sim/numzoo/checkpoint.h
