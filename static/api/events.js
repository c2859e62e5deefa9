// A run's events, as types only: no page loads this. py/tabloop/loop/events.py says what the fields mean.

/** @typedef {'new' | 'running' | 'waiting' | 'done' | 'stopped' | 'limit' | 'failed'} Status */
/** @typedef {'end' | 'each' | 'review'} CommitMode */
/** @typedef {'edit' | 'plan'} Mode */
/** @typedef {'steps' | 'cost' | 'price' | 'repetition'} Limit */
/** @typedef {import('../runtime/settings.js').RepositoryConfig} Place */
/** @typedef {{steps: number, input: number, output: number, cost: number | null, seconds: number}} Totals */
/** @typedef {{name: string, mime: string, sha: string}} ImagePart */
/** @typedef {{name: string, text: string}} TextPart */
/** @typedef {{input: number, output: number}} Usage */
/** @typedef {{url: string, title: string}} Source A page that a search of the web found. */

/**
 * @typedef {object} Target
 * @property {'change' | 'plan' | 'review'} purpose
 * @property {string} head
 * @property {string} title
 * @property {number | null} issue
 * @property {number | null} pull
 * @property {string[]} policy
 */

/**
 * @typedef {object} RunStart
 * @property {string} goal
 * @property {string | null} title
 * @property {'plain' | 'github'} kind
 * @property {CommitMode} commit
 * @property {number} max_iterations
 * @property {number | null} max_cost
 * @property {string[]} allow
 * @property {string} instructions
 * @property {Target} [target]
 * @property {boolean} [writes_each_call]
 * @property {string[] | null} own_tools
 * @property {string[] | null} offered
 * @property {boolean} saved_toolboxes
 * @property {Place | null} memory
 * @property {boolean} resumed
 * @property {string} date
 * @property {string} model
 * @property {Record<string, unknown>} model_settings
 * @property {Record<string, string[]>} keys_sent
 * @property {Place | null} place
 * @property {string | null} base
 * @property {string | null} system
 */

/**
 * @typedef {object} UserText
 * @property {string} text
 * @property {string} [for_model]
 * @property {ImagePart[]} [images]
 * @property {TextPart[]} [texts]
 * @property {string} [label]
 * @property {string} [read_to]
 * @property {string} [fixes]
 * @property {string[]} [disallows]
 */

/**
 * @typedef {object} Delta
 * @property {'text' | 'thought'} kind
 * @property {string} text
 */

/**
 * @typedef {object} ToolOutput
 * @property {string} id
 * @property {string} text
 */

/**
 * @typedef {object} ModelReply
 * @property {number} step
 * @property {string} model
 * @property {string} text
 * @property {string} thought
 * @property {ToolStart[]} calls
 * @property {string | null} correction
 * @property {Usage} usage
 * @property {number | null} cost
 * @property {number} seconds
 * @property {number} heard
 * @property {object | null} raw
 * @property {boolean} [stopped]
 */

/**
 * @typedef {object} ApprovalData
 * @property {string} id
 * @property {string} call
 * @property {string} name
 * @property {Record<string, unknown>} params
 * @property {string[]} scope
 * @property {'once' | 'always' | 'deny' | null} decision
 * @property {string} reason
 * @property {Record<string, unknown>} [edited]
 */

/**
 * @typedef {object} ToolStart
 * @property {string} id
 * @property {string} name
 * @property {Record<string, unknown>} params
 */

/**
 * @typedef {object} ToolOutcome
 * @property {string} id
 * @property {string} name
 * @property {string} content
 * @property {boolean} is_error
 * @property {{diff?: string, missing_images?: string, url?: string, todos?: Array<{text: string, status: string}>, wording?: {title: string, body: string}, sources?: Source[], suggestions?: Source[]}} details
 * @property {number} seconds
 * @property {ImagePart[]} [images]
 * @property {object} [seen]
 * @property {{usage: Usage, cost: number | null}} [charge] For a request that the tool made of the model.
 */

/**
 * @typedef {object} CommitData
 * @property {string} sha
 * @property {string} message
 * @property {string} branch
 * @property {string} repository
 * @property {string | null} url
 * @property {string[]} paths
 * @property {string} [reverts]
 * @property {string} [for_model]
 */

/**
 * @typedef {object} Compaction
 * @property {string} summary
 * @property {number} replaces
 * @property {Usage} usage
 * @property {number | null} cost
 */

/**
 * @typedef {object} Remark
 * @property {'info' | 'warning' | 'correction' | 'conflict' | 'checks' | 'offline'} kind
 * @property {string} text
 * @property {string | null} [for_model]
 */

/**
 * @typedef {object} UserAction
 * @property {'info'} kind
 * @property {string} text
 * @property {string} for_model
 * @property {string} action
 */

/**
 * @typedef {object} AgentRemark
 * @property {'agent'} kind
 * @property {string} text
 * @property {string} activity
 * @property {number} [cost]
 * @property {{title: string, body: string}} [wording]
 */

/**
 * @typedef {object} ModeChange
 * @property {'mode'} kind
 * @property {string} text
 * @property {string} for_model
 * @property {Mode} mode
 */

/**
 * @typedef {object} MemoryLoaded
 * @property {'memory'} kind
 * @property {string} text
 * @property {string[]} paths
 * @property {string} [for_model]
 * @property {string[]} [keys]
 */

/**
 * @typedef {object} Retry
 * @property {'retry'} kind
 * @property {string} text
 * @property {number} seconds
 */

/**
 * @typedef {object} CommitIntent
 * @property {'intent'} kind
 * @property {string} text
 * @property {object} intent
 * @property {string[]} paths
 * @property {{branch: string, wording: object | null} | null} proposal
 * @property {string} [reverts]
 */

/**
 * @typedef {object} BranchIntent
 * @property {'branch'} kind
 * @property {string} text
 * @property {string} branch
 * @property {string} at
 */

/**
 * @typedef {object} OnBranch
 * @property {'on_branch'} kind
 * @property {string} text
 * @property {string} for_model
 * @property {string} branch
 * @property {string} repository
 */

/**
 * @typedef {object} BranchGone
 * @property {'branch_gone'} kind
 * @property {string} text
 * @property {string} [for_model]
 */

/**
 * @typedef {object} LeftOut
 * @property {'left_out'} kind
 * @property {string} text
 * @property {string} for_model
 * @property {Record<string, string>} reasons
 */

/**
 * @typedef {object} MergeStep
 * @property {'merging' | 'merged'} kind
 * @property {string} text
 * @property {string[]} paths
 * @property {string} review_id
 */

/**
 * @typedef {object} UndoStep
 * @property {'conflict' | 'info'} kind
 * @property {string} text
 * @property {string | null} undoing
 */

/**
 * @typedef {object} NothingToUndo
 * @property {'nothing_to_undo'} kind
 * @property {string} text
 * @property {string} sha
 */

/**
 * @typedef {object} PullRequestOpened
 * @property {'pull_request'} kind
 * @property {string} text
 * @property {string} url
 * @property {number | null} number
 * @property {string} branch
 * @property {boolean} [found]
 * @property {string} [for_model]
 */

/**
 * @typedef {object} Forked
 * @property {'forked'} kind
 * @property {string} text
 * @property {string} run
 * @property {CommitData[]} rewound
 * @property {string[]} [reverts]
 * @property {string} [for_model]
 */

/**
 * @typedef {object} ImagesLeftOut
 * @property {'images'} kind
 * @property {string} text
 * @property {string} model
 * @property {number | null} max_images
 * @property {string[]} refused_images
 */

/** @typedef {Remark | ImagesLeftOut | UserAction | AgentRemark | ModeChange | MemoryLoaded | Retry | CommitIntent | BranchIntent | OnBranch | BranchGone | LeftOut | MergeStep | UndoStep | NothingToUndo | PullRequestOpened | Forked} Notice */

/**
 * @typedef {object} RunEnd
 * @property {Status} status
 * @property {string | null} answer
 * @property {Limit | null} reason
 * @property {{kind: string, message: string, details: Record<string, unknown>} | null} error
 * @property {Totals} totals
 */

/**
 * @template Type, Data
 * @typedef {{v: number, run: string, seq: number, time: number, type: Type, data: Data, parent?: string}} EventOf
 */

/**
 * Checking `type` tells tsc what `data` is.
 *
 * @typedef {EventOf<'run_start', RunStart>
 *   | EventOf<'user_message', UserText>
 *   | EventOf<'delta', Delta>
 *   | EventOf<'model_reply', ModelReply>
 *   | EventOf<'approval', ApprovalData>
 *   | EventOf<'tool_start', ToolStart>
 *   | EventOf<'tool_output', ToolOutput>
 *   | EventOf<'tool_result', ToolOutcome>
 *   | EventOf<'commit', CommitData>
 *   | EventOf<'compaction', Compaction>
 *   | EventOf<'notice', Notice>
 *   | EventOf<'run_end', RunEnd>} RunEvent
 */

export {};
