/* open_mpi.h: Open MPI, for ranks that its mpirun started. The library is loaded on first use. A build without mpi.h
 * has stubs that return an error. Only the main thread may call them. */
#ifndef PRETRAIN_RANKS_OPEN_MPI_H
#define PRETRAIN_RANKS_OPEN_MPI_H

#include "kernels/collective.h"
#include "util/error.h"

bool open_mpi_is_built(void);

/* Waits for all ranks. A second call does nothing. */
bool open_mpi_start(Error *error);
/* Waits for all ranks, if it was started. */
void open_mpi_finish(void);

/* As in collective.h, but blocking. */
bool open_mpi_sum(void *memory, int64_t count, Element element, Error *error);
bool open_mpi_broadcast(void *memory, int64_t size_bytes, Error *error);

#endif
