// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The doctor's check of a module that is not loaded: whether it was built for
 * another ib_core. modprobe reports that only as "Invalid argument".
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/klog.h>

#include "doctor.h"

/* From syslog(2). No header has them. */
#define SYSLOG_ACTION_READ_ALL 3
#define SYSLOG_ACTION_SIZE_BUFFER 10

#define REFUSAL "rdmareg: disagrees about version of symbol "

/* Returns a string to free, or NULL. Most systems let only root read the log. */
static char *read_kernel_log(void)
{
	int size = klogctl(SYSLOG_ACTION_SIZE_BUFFER, NULL, 0);
	char *log = size > 0 ? calloc(size + 1, 1) : NULL;

	if (log && klogctl(SYSLOG_ACTION_READ_ALL, log, size) < 0) {
		free(log);
		return NULL;
	}
	return log;
}

/* Finds the last symbol for which the kernel refused the module. */
static bool find_refusal(const char *log, char symbol[static 64])
{
	const char *last = NULL;

	/* A message follows "<LEVEL>", or that and "[TIME] ". */
	for (const char *at = log; (at = strstr(at, REFUSAL)); at++)
		if (at > log && strchr("> ", at[-1]))
			last = at;
	return last && sscanf(last, REFUSAL "%63[A-Za-z0-9_]", symbol) == 1;
}

static bool ib_core_is_out_of_tree(void)
{
	FILE *file = fopen("/sys/module/ib_core/taint", "re");
	char taint[32];
	bool found;

	if (!file)
		return false;
	found = fgets(taint, sizeof(taint), file) && strchr(taint, 'O');
	fclose(file);
	return found;
}

static bool advise(struct exam *exam, enum verdict verdict, const char *finding)
{
	return print_result(
		exam, verdict,
		"%s; build and install it again, with OFED_DIR set to the directory of this ib_core's headers and Module.symvers, or to 'none' for the kernel's own ib_core",
		finding);
}

bool check_symbols(struct exam *exam)
{
	char *log = read_kernel_log();
	char symbol[64], finding[192];
	bool refused = log && find_refusal(log, symbol);

	free(log);
	if (refused) {
		snprintf(finding, sizeof(finding),
			 "the kernel refused the module over the version of %s, so it was built for another ib_core or kernel",
			 symbol);
		return advise(exam, FAILED, finding);
	}
	if (!ib_core_is_out_of_tree())
		return true;
	return advise(
		exam, SKIPPED,
		"ib_core is not the kernel's own, as under MLNX_OFED or DOCA. If modprobe says 'Invalid argument', the module has other symbol versions");
}
