use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "file-misuse",
    title: "a call breaks a file's access mode, or the rules of split collectives",
    text: "\
A file is written that was opened for reading, or the reverse; the access mode contradicts itself; or a split
collective such as `MPI_File_write_all_begin` is not ended by its own `_end` call before the next collective
call on the file.

    MPI_File file;
    MPI_File_open(comm, \"result\", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_read(file, values, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

By default a file call returns its error and the job goes on, so this is often a warning. A program that does
not test the result has then read or written nothing.",
};
