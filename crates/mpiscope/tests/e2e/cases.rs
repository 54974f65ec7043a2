//! A test for each program in `tests/cases` and `tests/cases-mpi4`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::case::Case;
use crate::matrix::test_file;

fn files_by_stem() -> BTreeMap<String, PathBuf> {
    let entries = ["cases", "cases-mpi4"].into_iter().flat_map(|folder| test_file(folder).read_dir().unwrap());
    let paths = entries.map(|entry| entry.unwrap().path().canonicalize().unwrap());
    paths.map(|path| (path.file_stem().unwrap().display().to_string(), path)).collect()
}

#[test]
fn moved_accesses_are_traced_at_every_level() {
    let files = files_by_stem();
    for name in [
        "matmul_shared_sum",
        "race_counter_beside_automatic_array",
        "race_read_hoisted_from_loop",
        "race_scratch_kept_in_register",
        "race_sections_end_alike",
        "race_totals_kept_in_registers",
    ] {
        Case::read(files[name].clone()).check_at(&["-O1", "-O2", "-O3"]);
    }
}

macro_rules! cases {
    ($($name:ident)*) => {
        $(
            #[test]
            fn $name() {
                Case::read(files_by_stem()[stringify!($name)].clone()).check();
            }
        )*

        #[test]
        fn every_case_is_listed() {
            let listed = [$(stringify!($name)),*];
            let unlisted: Vec<String> = files_by_stem().into_keys().filter(|stem| !listed.contains(&&**stem)).collect();
            assert!(unlisted.is_empty(), "add these to the list in {}: {unlisted:?}", file!());
        }
    };
}

cases! {
    aborts_on_one_rank
    access_epoch_never_completed
    accumulates_differ_in_operation
    allocatable_sent_in_single_precision
    arguments_refused
    bcast_root_disagrees
    both_ranks_test_forever
    broadcast_met_by_receive
    buffers_misused
    call_before_init
    callers_array_too_short
    callers_differ_under_alloca
    clean_adjacent_bytes
    clean_asks_which_functions_exist
    clean_attached_memory_is_published
    clean_blocks_come_and_go
    clean_buffers_return_in_unusual_ways
    clean_c_atomics
    clean_collectives_in_different_order
    clean_communicators_come_and_go
    clean_cpp_atomics
    clean_cpp_initialisation_and_futures
    clean_destructors_order_threads
    clean_equivalent_types
    clean_errors_are_returned
    clean_exception_from_error_handler
    clean_exceptions_in_threads
    clean_file_offsets
    clean_finalize_callback_communicates
    clean_fork_system_and_exec
    clean_fortran_storage_association
    clean_fortran_workshare_and_tasks
    clean_gcc_on_runtime_of_llvm
    clean_intercommunicator_roots
    clean_interior_overlaps_halo_f08
    clean_library_with_its_own_lock
    clean_lock_orders_cannot_meet
    clean_long_taskloop_without_group
    clean_many_messages_outstanding
    clean_memory_and_locks_of_libc
    clean_memory_of_ended_threads
    clean_memory_seen_as_other_types
    clean_messages_order_threads
    clean_mpi_t_looks_again_after_the_gap
    clean_mpi_t_stays_open_across_init
    clean_neighbours_run_ahead
    clean_openmp_atomics_and_locks
    clean_openmp_worker_sends_late
    clean_openmp_worksharing
    clean_optimiser_loads_too_much
    clean_ordered_and_doacross
    clean_others_finalize_early
    clean_own_segfault_handler
    clean_parallel_file
    clean_partitions_and_large_counts
    clean_pmpi_tool_linked
    clean_pmpi_tool_preloaded
    clean_pmpi_wrapper_in_the_program
    clean_private_heap_buffers
    clean_pthread_primitives
    clean_reduction_and_critical
    clean_reductions_of_every_kind
    clean_region_initialises_static
    clean_requests_share_a_handle
    clean_scattered_neighbours
    clean_scratch_for_each_thread
    clean_sentinels_f08
    clean_session_beside_the_world
    clean_signals_longjmp_and_jump_tables
    clean_sleep_is_not_shortened
    clean_slow_polling
    clean_slow_rank
    clean_small_stacks
    clean_sparse_exchange
    clean_spawned_worker_is_slow
    clean_struct_types_fit_their_records
    clean_task_dependences
    clean_task_ends_in_tail_call
    clean_task_reductions
    clean_tasks_reuse_their_stack
    clean_teams_target_and_nesting
    clean_thread_sends_late
    clean_threadprivate_and_errno
    clean_threads_complete_each_others_requests
    clean_timer_thread_sends
    clean_under_every_check
    clean_unseen_free_under_own_allocator
    clean_unusual_completions
    clean_user_operation_mpif
    clean_waitany_has_one_way_out
    clean_wildcard_has_a_late_sender
    clean_window_is_used_in_turns
    clean_window_lock_held_long
    collective_in_root_branch
    collective_write_skipped
    communicators_run_out
    control_variable_handle_outlives_the_gap
    control_variable_index_outlives_the_gap
    control_variable_written_before_the_gap
    count_has_overflowed
    crashes_on_one_rank
    critical_and_lock_in_opposite_orders
    cycle_beside_an_unknown_thread
    deadlock_after_fork
    deadlock_beside_idle_openmp_pool
    deadlock_in_finalize_callback
    deadlock_under_pmpi_tool
    dynamic_window_overrun
    every_thread_receives
    exception_on_one_rank
    exception_skips_reduction
    exits_without_finalize
    fatal_truncation
    fence_skipped
    finalizes_on_bad_input
    frame_returns_in_flight
    freed_group_starts_epoch
    gather_into_short_heap_block
    gather_root_disagrees
    grid_mapped_differently
    halo_skipped_f08
    ierror_left_out
    intercommunicator_wrong_remote_rank
    large_count_wrong_tag
    large_stencil_in_place
    last_row_runs_past_static_array
    library_loses_message
    lock_held_across_barrier
    lock_held_at_openmp_barrier
    long_reduced_as_int
    lost_message_under_waitany
    matched_message_dropped
    matched_probe_then_plain_receive
    matmul_shared_sum
    message_left_from_the_start
    message_outgrows_vector
    mutexes_taken_in_opposite_orders
    neighbour_exchange_skipped
    nonblocking_reduction_skipped
    omp_missing_private
    one_process_never_initialises
    one_round_too_many
    optimised_and_inlined
    overflow_under_own_allocator
    partition_never_ready
    persistent_receive_wrong_source
    persistent_send_not_restarted
    poll_for_missing_stop
    probe_keeps_finding_another_message
    probe_wrong_communicator
    race_across_relaxed_atomics
    race_after_ordered_block
    race_after_publishing
    race_among_scattered_neighbours
    race_atomic_against_plain
    race_behind_volatile_flag
    race_between_bit_fields
    race_between_nested_regions
    race_chunks_on_one_thread
    race_counter_beside_automatic_array
    race_doacross_waits_too_little
    race_free_against_read
    race_grandchild_outlives_taskwait
    race_halo_is_read_early
    race_in_exception_handler
    race_in_jump_table_after_longjmp
    race_in_module_scratch
    race_in_plugin
    race_in_shared_library
    race_master_has_no_barrier
    race_memcpy_against_memset
    race_nowait_then_read
    race_on_another_threads_stack
    race_partition_is_used_in_flight
    race_pending_buffers_are_used
    race_read_hoisted_from_loop
    race_reduction_missing
    race_scratch_kept_in_register
    race_sections_end_alike
    race_sections_on_one_thread
    race_sort_against_read
    race_task_dependence_missing
    race_taskloop_shares_a_local
    race_tasks_on_one_thread
    race_teams_share_a_sum
    race_then_crash
    race_thread_uses_buffer_of_master
    race_totals_kept_in_registers
    race_under_different_locks
    race_window_is_used_while_exposed
    race_with_thread_of_constructor
    race_with_thread_of_region
    race_write_under_read_lock
    receive_first_mpif
    receive_first_python
    receive_offers_too_much_room
    refused_by_exception
    relayed_message_may_overtake
    requests_mishandled
    ring_send_first
    rows_and_columns_in_different_order
    section_reduced_f08
    section_sent_from_a_temporary
    send_to_cancelled_receive
    sender_busy_elsewhere
    session_receive_first
    skip_after_legal_differing_sites
    skip_beyond_kept_history
    skipped_reduction_shifts
    slow_rank_computes
    slow_rank_reads_a_file
    slow_rank_waits_for_a_mutex
    spawned_worker_waits_too
    split_collective_not_ended
    status_array_too_short
    status_declared_as_one_integer
    stripped_binary
    struct_types_miss_their_records
    stuck_in_finalize
    suspended_rank
    synchronous_send_first
    tag_counter_drift
    thread_joined_with_its_mutex_held
    threads_deadlock_on_mutexes
    too_many_messages_outstanding
    two_ranks_deadlock_while_others_work
    vector_grows_in_flight
    waitall_one_missing_f08
    waitany_workers_wait_too
    wildcard_loop_takes_a_later_message
    wildcard_one_result_too_many
    wildcard_takes_a_named_receives_message
    window_larger_than_its_memory
    window_locks_in_opposite_order
    window_misused
    window_without_memory
    worker_calls_when_funneled
    wrong_tag_use_mpi
}
