library_sources += %D%/affine_spec.c %D%/arguments.c %D%/arguments.h %D%/build.c %D%/build.h \
	%D%/describe.c %D%/properties.c %D%/format.c %D%/format.h %D%/keys.c %D%/keys.h %D%/label.c \
	%D%/number_file.c %D%/number_file.h \
	%D%/patterns.c %D%/registry.c %D%/registry.h %D%/spec.c %D%/spec.h %D%/stored_spec.c \
	%D%/traits.c
library_sources += %D%/codec.c %D%/codec.h
