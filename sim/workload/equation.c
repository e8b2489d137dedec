/* A parser of einsum equations, by NumPy's rules. */
#include "workload/shapes.h"

#include <inttypes.h>
#include <string.h>

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/* Subscripts as written. */
typedef struct {
    nz_subscripts named;
    int ellipsis; /* the count of letters before it, or -1 if there is none */
} subscript_list;

int nz_find_label_axis(const nz_subscripts *subscripts, int label) {
    for (int axis = 0; axis < subscripts->rank; axis++)
        if (subscripts->labels[axis] == label)
            return axis;
    return -1;
}

/* Reads up to a comma, an arrow or the end. */
static nz_status read_subscripts(const char **text, subscript_list *t, nz_error *error) {
    *t = (subscript_list){.ellipsis = -1};
    const char *at = *text;
    for (; *at && *at != ',' && strncmp(at, "->", 2) != 0; at++) {
        const char *letter = strchr(letters, *at);
        if (letter && t->named.rank == NZ_MAX_RANK)
            return nz_bad_input(error, "'%.40s': a tensor has at most %d subscripts", *text,
                                NZ_MAX_RANK);
        if (letter) {
            t->named.labels[t->named.rank++] = (uint8_t)(letter - letters);
        } else if (strncmp(at, "...", 3) == 0 && t->ellipsis < 0) {
            t->ellipsis = t->named.rank;
            at += 2;
        } else if (*at != ' ') {
            return nz_bad_input(error,
                                "cannot read '%.12s' (allowed: letters, spaces and one '...' for "
                                "each tensor, commas, and one '->')",
                                at);
        }
    }
    *text = at;
    return NZ_OK;
}

static nz_subscripts expand_ellipsis(const subscript_list *t, int ellipsis_axes) {
    nz_subscripts full = {};
    for (int i = 0; i <= t->named.rank; i++) {
        for (int left = ellipsis_axes; i == t->ellipsis && left > 0; left--)
            full.labels[full.rank++] = (uint8_t)(NZ_LABELS - left);
        if (i < t->named.rank)
            full.labels[full.rank++] = t->named.labels[i];
    }
    return full;
}

static nz_status read_inputs(const char **text, const nz_operands *operands,
                             nz_einsum_shape *einsum, int *ellipsis_axes, nz_error *error) {
    int count = 1;
    for (const char *at = *text; *at && *at != '>'; at++)
        count += *at == ',' && count < INT32_MAX;
    if (count != operands->count)
        return nz_bad_input(error, "the equation is for %d operand%s, not %d", count,
                            count > 1 ? "s" : "", operands->count);
    for (int i = 0; i < count; i++) {
        subscript_list t;
        *text += i > 0;
        NZ_TRY(read_subscripts(text, &t, error));
        int unnamed_axes = operands->tensors[i]->rank - t.named.rank;
        if (unnamed_axes < 0 || (unnamed_axes > 0 && t.ellipsis < 0))
            return nz_bad_input(error, "operand %d has shape %s, but %d subscript%s", i,
                                nz_shape_to_text(operands->tensors[i]).chars, t.named.rank,
                                t.named.rank == 1 ? "" : "s");
        einsum->subscripts[i] = expand_ellipsis(&t, unnamed_axes);
        *ellipsis_axes = NZ_MAX(*ellipsis_axes, unnamed_axes);
    }
    einsum->operands = count;
    return NZ_OK;
}

/* A size of 1 broadcasts between operands, but not along one operand's diagonal. */
static nz_status resolve_label_sizes(const nz_operands *operands, nz_einsum_shape *einsum,
                                     int *uses, nz_error *error) {
    struct {
        int operand, axis;
    } source[NZ_LABELS] = {};
    for (int i = 0; i < operands->count; i++)
        for (int axis = 0; axis < einsum->subscripts[i].rank; axis++) {
            int label = einsum->subscripts[i].labels[axis];
            int first = nz_find_label_axis(&einsum->subscripts[i], label);
            int64_t size = operands->tensors[i]->shape[axis];
            if (first == axis && (uses[label] == 0 || einsum->sizes[label] == 1)) {
                einsum->sizes[label] = size;
                source[label].operand = i;
                source[label].axis = axis;
            }
            uses[label]++;
            int other = first == axis ? source[label].operand : i;
            int other_axis = first == axis ? source[label].axis : first;
            int64_t other_size = operands->tensors[other]->shape[other_axis];
            if (size != other_size && (size != 1 || first != axis))
                return nz_bad_input(error,
                                    "'%.*s' is %" PRId64 " on axis %d of operand %d, but %" PRId64
                                    " on axis %d of operand %d",
                                    label < NZ_LETTERS ? 1 : 3,
                                    label < NZ_LETTERS ? letters + label : "...", other_size,
                                    other_axis, other, size, axis, i);
        }
    return NZ_OK;
}

static nz_status read_output(const char *text, const int *uses, subscript_list *t,
                             nz_error *error) {
    NZ_TRY(read_subscripts(&text, t, error));
    if (*text)
        return nz_bad_input(error, "cannot read '%.12s' after the output's subscripts", text);
    for (int axis = 0; axis < t->named.rank; axis++) {
        int label = t->named.labels[axis];
        if (uses[label] == 0)
            return nz_bad_input(error, "the output's '%c' is in no operand", letters[label]);
        if (nz_find_label_axis(&t->named, label) != axis)
            return nz_bad_input(error, "the output has '%c' twice", letters[label]);
    }
    return NZ_OK;
}

nz_status nz_read_equation(const char *equation, const nz_operands *operands,
                           nz_einsum_shape *einsum, nz_subscripts *output, nz_error *error) {
    int ellipsis_axes = 0, uses[NZ_LABELS] = {}, named = 0;
    NZ_TRY(read_inputs(&equation, operands, einsum, &ellipsis_axes, error));
    NZ_TRY(resolve_label_sizes(operands, einsum, uses, error));
    subscript_list t = {};
    if (*equation) {
        NZ_TRY(read_output(equation + 2, uses, &t, error));
        named = t.named.rank;
    } else {
        for (int label = 0; label < NZ_LETTERS; label++)
            if (uses[label] == 1 && ++named <= NZ_MAX_RANK)
                t.named.labels[t.named.rank++] = (uint8_t)label;
    }
    if (ellipsis_axes > 0 && t.ellipsis < 0)
        return nz_bad_input(error, "the output needs '...' for the operands' %d unnamed axes",
                            ellipsis_axes);
    if (named + ellipsis_axes > NZ_MAX_RANK)
        return nz_bad_input(error, "the output has %d axes (allowed: up to %d)",
                            named + ellipsis_axes, NZ_MAX_RANK);
    *output = expand_ellipsis(&t, ellipsis_axes);
    return NZ_OK;
}
