/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Converts access rights to and from text, for both the module and the library.
 * The includer provides the ioctl header, bool, tolower(), snprintf(), strspn()
 * and strcspn().
 */
#ifndef RDMAREG_COMMON_ACCESS_TEXT_H
#define RDMAREG_COMMON_ACCESS_TEXT_H

#define RDMAREG_ACCESS_SEPARATORS ",| \t\r\n"

struct rdmareg_access_name {
	unsigned int flag;
	const char *name;
};

static const struct rdmareg_access_name rdmareg_access_names[] = {
	{ RDMAREG_ACCESS_LOCAL_WRITE, "local-write" },
	{ RDMAREG_ACCESS_REMOTE_WRITE, "remote-write" },
	{ RDMAREG_ACCESS_REMOTE_READ, "remote-read" },
	{ RDMAREG_ACCESS_REMOTE_ATOMIC, "remote-atomic" },
	{ RDMAREG_ACCESS_MW_BIND, "mw-bind" },
	{ RDMAREG_ACCESS_ZERO_BASED, "zero-based" },
	{ RDMAREG_ACCESS_ON_DEMAND, "on-demand" },
	{ RDMAREG_ACCESS_HUGETLB, "hugetlb" },
	{ RDMAREG_ACCESS_RELAXED_ORDERING, "relaxed-ordering" },
	/*
	 * Every region allows local reads, so this names the empty set of
	 * flags.
	 */
	{ 0, "local-read" },
	{ 0, NULL },
};

/* Returns the text's length, without the NUL. */
static inline size_t rdmareg_access_text(unsigned int access,
					 char text[RDMAREG_ACCESS_TEXT_MAX])
{
	const struct rdmareg_access_name *n;
	unsigned int rest = access;
	size_t len = 0;

	for (n = rdmareg_access_names; n->name; n++) {
		if (!(access & n->flag) && access != n->flag)
			continue;
		len += snprintf(text + len, RDMAREG_ACCESS_TEXT_MAX - len,
				"%s%s", len ? "," : "", n->name);
		rest &= ~n->flag;
	}
	if (rest)
		len += snprintf(text + len, RDMAREG_ACCESS_TEXT_MAX - len,
				"%s0x%x", len ? "," : "", rest);
	return len;
}

static inline bool rdmareg_access_word_is(const char *word, size_t len,
					  const char *name)
{
	for (; len; len--, word++, name++)
		if ((*word == '_' ? '-' : tolower((unsigned char)*word)) !=
		    *name)
			return false;
	return !*name;
}

/*
 * Returns NULL on success, or else a pointer to the word that names no right.
 */
static inline const char *rdmareg_access_scan(const char *text,
					      unsigned int *access)
{
	const struct rdmareg_access_name *n;
	unsigned int flags = 0;
	size_t len;

	text += strspn(text, RDMAREG_ACCESS_SEPARATORS);
	do {
		len = strcspn(text, RDMAREG_ACCESS_SEPARATORS);
		for (n = rdmareg_access_names; n->name; n++)
			if (rdmareg_access_word_is(text, len, n->name))
				break;
		if (!n->name)
			return text;
		flags |= n->flag;
		text += len;
		text += strspn(text, RDMAREG_ACCESS_SEPARATORS);
	} while (*text);

	*access = flags;
	return NULL;
}

#endif
