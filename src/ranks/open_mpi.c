/* open_mpi.c: loads Open MPI with dlopen, so that the binary starts on a machine without it. Handles such as
 * MPI_COMM_WORLD are addresses of symbols, so dlsym finds them too. */
#include "ranks/open_mpi.h"

#ifdef OPEN_MPI_FOLDER

#include <dlfcn.h>
#include <mpi.h>

/* MPI takes its counts as int. */
enum { CHUNK_ELEMENTS = 1 << 28 };

#define MPI_FUNCTIONS(X)                                                                                               \
    X(MPI_Init_thread) X(MPI_Finalize) X(MPI_Comm_set_errhandler) X(MPI_Error_string) X(MPI_Allreduce) X(MPI_Bcast)
#define MPI_HANDLES(X)                                                                                                 \
    X(ompi_mpi_comm_world)                                                                                             \
    X(ompi_mpi_errors_return)                                                                                          \
    X(ompi_mpi_op_sum) X(ompi_mpi_byte) X(ompi_mpi_float) X(ompi_mpi_double) X(ompi_mpi_int64_t)

/* Global, as MPI's own state is. */
static struct {
#define FUNCTION(name) __typeof__(name) *(name);
#define HANDLE(name) void *(name);
    MPI_FUNCTIONS(FUNCTION)
    MPI_HANDLES(HANDLE)
    bool started;
} mpi;

#define AND_FOUND(name) &&(mpi.name = dlsym(library, #name)) != NULL

bool open_mpi_is_built(void)
{
    return true;
}

static bool succeeds(int status, Error *error)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    if (status == MPI_SUCCESS)
        return true;
    mpi.MPI_Error_string(status, text, &(int){0});
    return error_set(error, ERROR_SYSTEM, "MPI failed: %s; check that this mpirun runs other MPI programs", text);
}

bool open_mpi_start(Error *error)
{
    if (mpi.started)
        return true;
    /* Its plug-ins look for its symbols among the global ones. */
    void *library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
    library = library ? library : dlopen(OPEN_MPI_FOLDER "/libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
    if (!(library MPI_FUNCTIONS(AND_FOUND) MPI_HANDLES(AND_FOUND)))
        return error_set(error, ERROR_SYSTEM, "cannot load Open MPI (%s); add its folder to LD_LIBRARY_PATH",
                         dlerror());
    mpi.started = succeeds(mpi.MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0}), error);
    return mpi.started &&
           succeeds(mpi.MPI_Comm_set_errhandler(mpi.ompi_mpi_comm_world, mpi.ompi_mpi_errors_return), error);
}

void open_mpi_finish(void)
{
    if (mpi.started)
        mpi.MPI_Finalize();
    mpi.started = false;
}

bool open_mpi_sum(void *memory, int64_t count, Element element, Error *error)
{
    MPI_Datatype types[] = {[ELEMENT_FLOAT] = mpi.ompi_mpi_float,
                            [ELEMENT_DOUBLE] = mpi.ompi_mpi_double,
                            [ELEMENT_INT64] = mpi.ompi_mpi_int64_t};
    bool ok = true;
    for (int64_t first = 0; ok && first < count; first += CHUNK_ELEMENTS)
        ok = succeeds(mpi.MPI_Allreduce(MPI_IN_PLACE, (char *)memory + first * element_bytes(element),
                                        (int)min_i64(count - first, CHUNK_ELEMENTS), types[element],
                                        mpi.ompi_mpi_op_sum, mpi.ompi_mpi_comm_world),
                      error);
    return ok;
}

bool open_mpi_broadcast(void *memory, int64_t size_bytes, Error *error)
{
    bool ok = true;
    for (int64_t first = 0; ok && first < size_bytes; first += CHUNK_ELEMENTS)
        ok = succeeds(mpi.MPI_Bcast((char *)memory + first, (int)min_i64(size_bytes - first, CHUNK_ELEMENTS),
                                    mpi.ompi_mpi_byte, 0, mpi.ompi_mpi_comm_world),
                      error);
    return ok;
}

#else

bool open_mpi_is_built(void)
{
    return false;
}

bool open_mpi_start(Error *error)
{
    return error_set(error, ERROR_SYSTEM,
                     "this binary was built without Open MPI; install it (libopenmpi-dev) and run `make` again");
}

void open_mpi_finish(void) {}

bool open_mpi_sum(void *memory, int64_t count, Element element, Error *error)
{
    (void)memory, (void)count, (void)element;
    return open_mpi_start(error);
}

bool open_mpi_broadcast(void *memory, int64_t size_bytes, Error *error)
{
    (void)memory, (void)size_bytes;
    return open_mpi_start(error);
}

#endif
