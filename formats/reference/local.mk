# Every name in `modules` has its definition here.
reference_sources = $(modules:numzoo-plugins/%.so=%D%/%.c)
reference_objects = $(patsubst %.c,%.lo,$(reference_sources))

library_sources += %D%/codec_arithmetic.c %D%/exact.c %D%/reference.h %D%/registry.c %D%/variations.c
libinternal_la_LIBADD += $(reference_objects)
EXTRA_libinternal_la_DEPENDENCIES = $(reference_objects)
EXTRA_DIST += $(reference_sources)
BUILT_SOURCES += %D%/families.h
CLEANFILES += %D%/families.h $(modules:numzoo-plugins/%.so=%D%/$(DEPDIR)/%.Plo)

$(reference_objects): %D%/reference.h formats/numzoo/plugin.h | %D%/$(am__dirstamp)
%D%/registry.lo: %D%/families.h

%D%/families.h: Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && printf 'FAMILY(%s)\n' $(modules:numzoo-plugins/%.so=%) >$@
