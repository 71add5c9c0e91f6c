// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each thread's last error. It is thread-local, so there is no lock. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rdmareg.h>

#include "../../common/causes.h"
#include "error.h"

static _Thread_local struct {
	struct rdmareg_error details;
	int errnum;
	const char *reason;
	char sentence[1024];
} last;

/* In the order of enum ibv_wc_status. */
static const char *const status_names[] = {
	"SUCCESS",	     "LOC_LEN_ERR",
	"LOC_QP_OP_ERR",     "LOC_EEC_OP_ERR",
	"LOC_PROT_ERR",	     "WR_FLUSH_ERR",
	"MW_BIND_ERR",	     "BAD_RESP_ERR",
	"LOC_ACCESS_ERR",    "REM_INV_REQ_ERR",
	"REM_ACCESS_ERR",    "REM_OP_ERR",
	"RETRY_EXC_ERR",     "RNR_RETRY_EXC_ERR",
	"LOC_RDD_VIOL_ERR",  "REM_INV_RD_REQ_ERR",
	"REM_ABORT_ERR",     "INV_EECN_ERR",
	"INV_EEC_STATE_ERR", "FATAL_ERR",
	"RESP_TIMEOUT_ERR",  "GENERAL_ERR",
};

int rr_fail_details(const struct rdmareg_error *details, int errnum)
{
	last.details = *details;
	last.errnum = errnum;
	last.reason = NULL;
	return -errnum;
}

int rr_fail(enum rdmareg_cause cause, uint64_t value, uint64_t limit)
{
	struct rdmareg_error details = {
		.cause = cause,
		.value = value,
		.limit = limit,
	};

	return rr_fail_details(&details, rdmareg_cause_errno(&details));
}

int rr_fail_because(enum rdmareg_cause cause, const char *reason)
{
	int ret = rr_fail(cause, 0, 0);

	last.reason = reason;
	return ret;
}

void rr_fail_index(unsigned int index)
{
	last.details.index = index;
}

/*
 * Some causes' texts contain an errno or a work completion status as a number.
 * Returns the name of that number, or NULL for other causes.
 */
static const char *number_name(char *buf, size_t size)
{
	const struct rdmareg_cause_desc *desc =
		rdmareg_cause_desc(last.details.cause);

	if (!desc || !desc->errnum)
		return strerror_r(last.errnum, buf, size);
	if (last.details.cause != RDMAREG_CAUSE_REGISTRATION_FAILED &&
	    last.details.cause != RDMAREG_CAUSE_TRANSFER_FAILED)
		return NULL;
	if (last.details.value >= sizeof(status_names) / sizeof(*status_names))
		return NULL;
	return status_names[last.details.value];
}

int rr_cannot(const char *format, ...)
{
	char action[640], reason[192], buf[128];
	const char *name = number_name(buf, sizeof(buf));
	va_list args;

	va_start(args, format);
	vsnprintf(action, sizeof(action), format, args);
	va_end(args);

	rdmareg_cause_text(&last.details, reason, sizeof(reason));
	snprintf(last.sentence, sizeof(last.sentence), "cannot %s: %s%s%s%s",
		 action, last.reason ?: reason, name ? " (" : "", name ?: "",
		 name ? ")" : "");
	errno = last.errnum;
	return -last.errnum;
}

struct rr_text rr_escape(const char *text)
{
	struct rr_text out = {};
	size_t len = 0, i;

	for (i = 0; i < RDMAREG_NAME_MAX && text[i]; i++) {
		unsigned char c = text[i];

		if (c < ' ' || c > '~' || c == '\\')
			len += snprintf(out.s + len, sizeof(out.s) - len,
					"\\x%02x", c);
		else
			out.s[len++] = text[i];
	}
	if (text[i])
		snprintf(out.s + len, sizeof(out.s) - len, "...");
	return out;
}

int rdmareg_last_cause(void)
{
	return (int)last.details.cause;
}

const char *rdmareg_last_error(void)
{
	return last.sentence[0] ? last.sentence :
				  rdmareg_causes[RDMAREG_CAUSE_NONE].text;
}

const struct rdmareg_error *rdmareg_last_details(void)
{
	return &last.details;
}

const char *rdmareg_cause_name(int cause)
{
	return rdmareg_name_of_cause(cause);
}
