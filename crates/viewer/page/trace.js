// The names of a trace's ranks, lanes, functions and sites, and the job's report.

/**
 * @typedef {object} Location
 * @property {string | null} function
 * @property {string | null} file
 * @property {number | null} line
 * @property {string | null} source that line's text
 * @property {string | null} module
 * @property {number | null} address
 */
/** @typedef {{ranks: number[], label: string, callee: string, path: Location[]}} Place */
/** @typedef {{code: string, severity: string, message: string, places: Place[], notes: string[]}} Finding */
/**
 * @typedef {object} Activity
 * @property {number[]} ranks
 * @property {string} doing
 * @property {Location[]} path
 * @property {number[]} waits_for
 * @property {number[][]} each_waits_for
 */
/** @typedef {{site: number, inside: boolean}} Code */
/**
 * @typedef {object} Cause
 * @property {Code} code
 * @property {number} lost
 * @property {[rank: number, lost: number][]} ranks
 * @property {number} rank_count
 * @property {{share: number, lane: number, begin: number, end: number}} worst
 */

/** As the server's summary has it. */
export const NO_TRACE = {
  edition: 0,
  program: "",
  library: "",
  /** @type {string[]} */
  command: [],
  is_live: false,
  end: 1,
  /** @type {number | null} */
  whole_until: null,
  /** @type {[host: string, pid: number][]} */
  ranks: [],
  /** @type {[rank: number, thread: number, begin: number, end: number][]} */
  lanes: [],
  /** @type {string[]} */
  functions: [],
  /** @type {number[]} by function */
  counts: [],
  /** @type {[callee: number, place: string | null, within: string | null][]} */
  sites: [],
  /** @type {string[]} */
  scopes: [],
  /** @type {[scope: number, lanes: number[]][]} */
  scope_users: [],
  /** @type {string[]} */
  variables: [],
  /** @type {[lane: number, time: number, isPause: boolean][]} */
  pauses: [],
  /** @type {string[]} */
  notices: [],
  is_replayed: false,
  /** @type {Cause[]} */
  causes: [],
  /** @type {number | null} */
  only_sums_from: null,
  verdict: { kind: "none", summary: "", next: "", culprit_ranks: /** @type {number[]} */ ([]) },
  /** @type {Finding[]} */
  findings: [],
  /** @type {Activity[]} */
  activities: [],
  /** @type {number[][]} by rank; the page adds it */
  lanesOf: [],
};

/** @typedef {typeof NO_TRACE} Trace */

export const WAIT_KINDS = ["late sender", "late receiver", "late to a collective"];

/** @param {Trace} summary @param {number} edition @returns {Trace} */
export function traceFrom(summary, edition) {
  /** @type {number[][]} */
  const lanesOf = summary.ranks.map(() => []);
  summary.lanes.forEach(([rank], lane) => lanesOf[rank].push(lane));
  return { ...summary, edition, lanesOf, end: summary.end + 1 };
}

/** @param {Trace} trace @param {number} lane */
export function laneName(trace, lane) {
  const [rank, thread] = trace.lanes[lane];
  return trace.lanesOf[rank].length > 1 ? `rank ${rank}, thread ${thread}` : `rank ${rank}`;
}

/** @param {Trace} trace @param {number} site */
export const calleeOf = (trace, site) => trace.functions[trace.sites[site][0]];

/**
 * Such as "MPI_Recv at solver.c:12".
 * @param {Trace} trace
 * @param {number} site
 */
export function siteName(trace, site) {
  const [, place] = trace.sites[site];
  return calleeOf(trace, site) + (place ? ` at ${place}` : "");
}

/** @param {Trace} trace @param {Code} code */
export const codeName = (trace, { site, inside }) => (inside ? "" : "computing before ") + siteName(trace, site);
