/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Documentation/tokens.rst as code that shares nothing with the product's. */
#ifndef FUZZ_TOKEN_MODEL_H
#define FUZZ_TOKEN_MODEL_H

#include <rdmareg.h>

#include "../../lib/fuzz.h"

uint64_t big_endian(const uint8_t *bytes, size_t size);
void put_big_endian(uint8_t *bytes, size_t size, uint64_t value);

/* Writes any token, valid or not. */
void model_token_encode(const struct rdmareg_token *token, uint8_t bytes[32]);
/* Makes the checksum right. */
void model_token_seal(uint8_t bytes[32]);
/* These return the cause of a refusal, or 0. */
int model_token_fault(const struct rdmareg_token *token);
int model_token_decode(const uint8_t *bytes, size_t size,
		       struct rdmareg_token *token);

#endif
