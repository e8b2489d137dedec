/* The files of a model directory: its weights and its config.json. */
#ifndef NZ_TENSOR_CHECKPOINT_DIRECTORY_H
#define NZ_TENSOR_CHECKPOINT_DIRECTORY_H

#include "tensor/file.h"

/* Gives the path of the one file to open: a tensor file, an index, or the first shard of a
 * checkpoint that has no index. */
nz_status nz_find_model_weights(const char *directory, nz_path *path, nz_error *error);

/* For a path STEM-00001-of-00003.safetensors, the shard count and the length of STEM; else 0. */
int nz_parse_shard_path(const char *path, int *stem_length);

/* Reads the config.json in the file's directory, if there is one. */
nz_status nz_read_model_config(nz_tensor_file *file, nz_error *error);
nz_status nz_parse_model_config(const char *json_text, nz_model_config *config, nz_error *error);

#endif
