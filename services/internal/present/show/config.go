package show

import (
	"cmp"
	"fmt"
	"io"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// Applied writes what a config changed or would change, and its effect on shares.
func Applied(w io.Writer, applied *ebbv1.ApplyConfigResponse, dryRun bool) error {
	for _, change := range applied.GetChanges() {
		fmt.Fprintln(w, Text(change))
	}
	if len(applied.GetShareEffects()) > 0 {
		rows := [][]string{nil, {"BUDGET", "PART OF", "BEFORE → AFTER"}}
		for _, e := range applied.GetShareEffects() {
			rows = append(rows, []string{
				e.GetBudget(), cmp.Or(e.GetPool(), "the cluster"),
				percent(e.GetFractionBefore()) + " → " + percent(e.GetFractionAfter()),
			})
		}
		if omitted := applied.GetOmittedShareEffects(); omitted > 0 {
			rows = append(rows, []string{fmt.Sprintf("and %d more", omitted)})
		}
		if err := Table(w, append(rows, nil)); err != nil {
			return err
		}
	}
	outcome := "Revision %d is now in force.\n"
	if len(applied.GetChanges()) == 0 {
		outcome = "Nothing differs from revision %d.\n"
	} else if dryRun {
		outcome = "That was a dry run: revision %d is still in force.\n"
	}
	_, err := fmt.Fprintf(w, outcome, applied.GetRevision())
	return err
}
