# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# The edits to a copy of the kernel's source, in src/. Most call the code in dma/.
# shellcheck disable=SC2154

# edit FILE PURPOSE SED-SCRIPT: the script sees the whole file as one line.
edit() {
	sed -Ez "$3" "src/$1" >edited
	! cmp -s edited "src/$1" ||
		die "the rig does not know the source of $release: the edit of $1 to $2 does not apply"
	mv edited "src/$1"
}

edit_rxe() {
	[[ ! -e src/rxe_odp.c ]] ||
		die "--dma does not know the rxe of $release, which has on-demand paging"
	edit rxe.h 'declare our functions' 's/#include "rxe_loc.h"/&\n#include "rxe-dma.h"/'
	edit rxe_verbs.h 'give each MR a table' \
		's/\nstruct rxe_mr \{[^}]*/&\tstruct rig_table *rig_table;\n/'
	edit rxe_mr.c 'free that table' 's/ib_umem_release\(mr->umem\);/& kvfree(mr->rig_table);/'
	edit rxe_verbs.c 'register with a DMA device' \
		's/= ib_register_device\(([^;]*), NULL\)/= rig_rxe_register(\&rxe_dev_ops, \1)/'
	edit rxe_verbs.c 'note when a work request is posted' \
		's/(\w+->dma)\.sge_offset\s*= 0;/& \1.reserved = rig_dma_now();/g'
	edit rxe_mr.c 'redirect local accesses' \
		's/= rxe_mr_copy(\([^;]*)\);/= rig_rxe_copy\1, dma->reserved);/'
	# The rxe of 6.1 ignores a failed copy, and would still answer the RDMA READ.
	sed -Ezi 's/\n\t(rxe_mr_copy\([^;]*);/\n\tif (\1) {\
		kfree_skb(skb); rxe_put(mr); return RESPST_ERR_RKEY_VIOLATION; }/' src/rxe_resp.c
	edit rxe_resp.c 'redirect remote accesses' \
		's/rxe_mr_copy\((([^();]|\([^()]*\))*)\)/rig_rxe_copy(\1, RIG_DMA_UNDATED)/g'
	edit rxe_resp.c 'redirect atomics' \
		's/iova_to_vaddr\(/rig_rxe_atomic_target(/g; s/rxe_mr_do_(atomic_\w+\()/rig_rxe_\1/g'
}

edit_nvmet() {
	edit rdma.c 'declare our functions' 's/#include "nvmet.h"/&\n#include "nvmet-sync.h"/'
	edit rdma.c 'sync a reply' 's/if \(nvmet_rdma_need_data_out\(rsp\)\) \{/&\
		rig_sync_reply(cm_id->device, req->sg, req->sg_cnt);/'
	edit rdma.c 'sync in-capsule data' \
		's/\n\tnvmet_rdma_use_inline_sg\(/\n\trig_sync_capsule(rsp->queue->dev->device, \&rsp->cmd->wr);&/'
	# The target destroys a listener under nvmet_config_sem, and takes that lock in a
	# connection's handler if a Connect overtakes ESTABLISHED. The handler_mutex of a
	# listener and that of a connection share a class, so lockdep would report a circle
	# that cannot close, and then check nothing more.
	edit rdma.c "hide the listener's lock from lockdep" \
		's/(void nvmet_rdma_disable_port\([^}]*)(rdma_destroy_id\(\w+\);)/\1{\
		lockdep_off(); \2 lockdep_on(); }/'
}
