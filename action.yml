name: tabloop
description: Turn an issue into a plan or a pull request, or review a pull request.
branding:
  icon: git-pull-request
  color: blue

inputs:
  command:
    description: "`implement`, `plan`, `review`, or `list`, which only sets the output `issues`."
    default: implement
  issue:
    description: The number of the issue, or of its pull request. Without it, every open issue that has `label`.
    required: false
  comment:
    description: For `review`, the id of the comment that asks for it. Without it, the head is reviewed once.
    required: false
  label:
    description: The label that marks the issues to work on.
    default: tabloop
  token:
    description: A token that may write contents, issues and pull requests, and read checks.
    default: ${{ github.token }}
  agent:
    description: The agent. Install its program in an earlier step, if it has one.
    required: false
  model:
    description: The model, as `provider:name`. Give its key in `env`, in the provider's variable or, for a server that TABLOOP_BASE_URL names, in TABLOOP_API_KEY.
    required: false
  max-cost:
    description: The spending limit of this job, in US dollars.
    required: false
  price:
    description: The model's price, as `IN,OUT` in US dollars per million tokens, if it has no list price.
    required: false
  allow:
    description: What may run unasked, separated by spaces, such as `run_tests web_fetch`.
    required: false

outputs:
  issues:
    description: For `list`, the numbers as a JSON array, ready for a matrix.
    value: ${{ steps.work.outputs.issues }}

runs:
  using: composite
  steps:
    - name: Install tabloop
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/tabloop"
        "$RUNNER_TEMP/tabloop/bin/pip" install --quiet --no-compile "$GITHUB_ACTION_PATH"

    # Inputs reach the script as variables, never as its text. An issue's own text is read by tabloop alone.
    - name: Work
      id: work
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        COMMAND: ${{ inputs.command }}
        ISSUE: ${{ inputs.issue }}
        COMMENT: ${{ inputs.comment }}
        LABEL: ${{ inputs.label }}
        AGENT: ${{ inputs.agent }}
        MODEL: ${{ inputs.model }}
        MAX_COST: ${{ inputs.max-cost }}
        PRICE: ${{ inputs.price }}
        ALLOW: ${{ inputs.allow }}
      run: |
        set -o noglob
        tabloop="$RUNNER_TEMP/tabloop/bin/tabloop"
        flags=(--unattended ${MODEL:+"--model=$MODEL"} ${MAX_COST:+"--max-cost=$MAX_COST"})
        issues=(${AGENT:+"--agent=$AGENT"})
        if [ -n "$ISSUE" ]; then issues+=("--issue=$ISSUE"); else issues+=("--label=$LABEL"); fi
        if [ -n "$PRICE" ]; then flags+=("--price=$PRICE"); fi
        for tool in $ALLOW; do flags+=("--allow=$tool"); done
        # With exec, a cancelled job releases its claim: the runner signals only this process.
        case "$COMMAND" in
          plan | implement)
            exec "$tabloop" "$COMMAND" "${issues[@]}" "${flags[@]}" ;;
          review)
            exec "$tabloop" review "--pull=$ISSUE" ${COMMENT:+"--comment=$COMMENT"} "${flags[@]}" ;;
          list)
            numbers=$("$tabloop" implement --dry-run "${issues[@]}" "${flags[@]}" | sed -n 's/^#\([0-9]*\) .*/\1/p' | paste -sd, -)
            echo "issues=[$numbers]" >> "$GITHUB_OUTPUT" ;;
          *)
            echo "The input 'command' must be implement, plan, review or list." >&2
            exit 2 ;;
        esac
