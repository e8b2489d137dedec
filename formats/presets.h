/* Named formats: each is a row of parameters for a family. */
#ifndef NZ_FORMATS_PRESETS_H
#define NZ_FORMATS_PRESETS_H

typedef struct {
    const char *name;
    const char *aliases; /* separated by | */
    const char *spec;    /* may name another preset */
    const char *summary; /* nullptr omits it from the list, where a similar preset covers it */
    bool overflows;      /* overflow=special is its default, when it is not scaled */
} nz_preset;

/* Both end with a nullptr name. */
extern const nz_preset nz_presets[];
extern const char *const nz_default_zoo[];

/* Writes the spec that a name such as e3m0 or binary8p3 denotes in the literature. Returns false if
 * `name` has neither form. */
constexpr int NZ_EXPANDED_SPEC_SIZE = 64;
bool nz_expand_format_name(const char *name, char spec[NZ_EXPANDED_SPEC_SIZE]);

/* The spec of a preset whose name holds its parameters, such as binary6p3uf, if `name` is one. */
bool nz_expand_parametric_preset(const char *name, char spec[NZ_EXPANDED_SPEC_SIZE]);

/* The name that leaves a tensor unchanged. */
#define NZ_NO_FORMAT "none"

/* The family behind nz_format_affine. */
#define NZ_AFFINE_FAMILY "affine"

#endif
