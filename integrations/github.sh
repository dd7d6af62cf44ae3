#!/bin/bash
# The GitHub Action's job: annotations, a summary and, for a $PULL_REQUEST, a comment. It exits as `tipover diff` does.
#
# It compares with $CHOSEN_BASE if that is set. Otherwise $BASE and $TIP are the pull request's base and its last commit.
set -u
: "${MODEL:?}"
base=${CHOSEN_BASE:-${BASE:?give the action a base, or run it on a pull request}}

if [ -z "${CHOSEN_BASE:-}" ]; then
    # GitHub checks out a merge into the branch as it is now, which may be ahead of the pull request's base.
    # In a shallow checkout, only the commit's own text names its parents.
    parents=$(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p')
    if [ "$(echo "$parents" | wc -l)" -eq 2 ] && [ "$(git rev-parse HEAD)" != "${TIP:-}" ]; then
        base=$(echo "$parents" | head -n 1)
    elif fork=$(git merge-base "$base" HEAD 2>/dev/null); then
        base=$fork
    fi
fi

# A checkout has only its last commit by default.
git cat-file -e "$base^{commit}" 2>/dev/null || git fetch --quiet --depth=1 origin "$base"

summary=$(mktemp)
tipover diff --base "$base" --tolerance "${TOLERANCE:-10%}" --format github --summary "$summary" -- "$MODEL"
status=$?
cat "$summary" >>"${GITHUB_STEP_SUMMARY:-/dev/stdout}"

if [ -n "${PULL_REQUEST:-}" ] && [ -s "$summary" ] && ! grep -q '^Same:' "$summary"; then
    gh pr comment "$PULL_REQUEST" --body-file "$summary" || echo "::warning::tipover could not comment"
fi
exit $status
