use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "outside-mpi",
    title: "MPI is called before it has started or after it has ended",
    text: "\
Nearly all procedures may be called only between `MPI_Init` and `MPI_Finalize`, and MPI starts only once.

    MPI_Finalize();
    MPI_Barrier(MPI_COMM_WORLD);

The usual cause is an object that frees a communicator or datatype in its destructor, and outlives the call
to `MPI_Finalize`. End its scope earlier, or ask `MPI_Finalized` first.",
};
