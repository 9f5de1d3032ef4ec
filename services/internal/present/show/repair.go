package show

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Repair writes what a repair has found, and what it has done or would do.
func Repair(w io.Writer, r *ebbv1.Repair, dryRun bool) error {
	if len(r.GetProblems()) == 0 {
		_, err := fmt.Fprintln(w, "Nothing is damaged, so nothing was changed.")
		return err
	}
	for _, problem := range r.GetProblems() {
		fmt.Fprintln(w, "DAMAGED:", Text(strings.TrimPrefix(problem, "the log is damaged: ")))
	}
	fmt.Fprintf(w, "\nThe first %s of the log are intact.\n", plural(int(r.GetIntactCommits()), "commit"))
	if lost := r.GetLostCommits(); len(lost) > 0 {
		fmt.Fprintf(w, "Commits were lost at these log positions: %s. The ledger still had events from %s.\n",
			Ranges(lost), plural(int(r.GetCommitsFromLedger()), "lost commit"))
		if err := repairLosses(w, r); err != nil {
			return err
		}
		fmt.Fprintln(w,
			"A lost commit may have revoked a token or applied a config. Check ebb token list and ebb config.")
	}
	fmt.Fprintf(w, "The next job gets the id %d.\n", r.GetNextJob())
	if dryRun {
		_, err := fmt.Fprintln(w, "\nThis was a dry run, so nothing was changed.")
		return err
	}
	_, err := fmt.Fprintf(w, `
The log is repaired, and Ebb can be started. The damaged data and this report are in %s.
Deliveries are paused until you run ebb deliveries resume.
`, r.GetKeptIn())
	return err
}

func repairLosses(w io.Writer, r *ebbv1.Repair) error {
	if len(r.GetJobs())+len(r.GetVanishedJobs())+len(r.GetOtherLosses()) == 0 {
		fmt.Fprintln(w, "No job, charge, invoice or credit is known to be lost.")
	}
	if len(r.GetJobs()) > 0 {
		if err := repairedJobs(w, r.GetJobs()); err != nil {
			return err
		}
	}
	if ids := r.GetVanishedJobs(); len(ids) > 0 {
		fmt.Fprintf(w, "These jobs and any charges for them are completely lost: %s.\n", Ranges(ids))
	}
	if ids := r.GetUncertainJobs(); len(ids) > 0 {
		fmt.Fprintf(w,
			"The unfinished jobs %s may have ended or been cancelled in the lost commits, and may run again.\n",
			Ranges(ids))
	}
	for _, loss := range r.GetOtherLosses() {
		fmt.Fprintln(w, "LOST:", Text(loss))
	}
	return nil
}

func repairedJobs(w io.Writer, jobs []*ebbv1.RepairedJob) error {
	rows, totals := [][]string{{"JOB", "USER", "NOW", "NO LONGER CHARGED"}}, map[string]money.Micros{}
	for _, j := range jobs {
		fate, amount := "lacks part of its history", ""
		if j.GetLost() {
			fate = "lost"
		} else if j.GetHeld() {
			fate = "held; release or cancel it"
		}
		if micros := money.Micros(j.GetUnchargedMicros()); micros > 0 {
			amount = micros.String() + " " + j.GetCurrency()
			totals[j.GetCurrency()] += micros
		}
		rows = append(rows, []string{fmt.Sprint(j.GetId()), j.GetUser(), fate, amount})
	}
	for _, currency := range slices.Sorted(maps.Keys(totals)) {
		rows = append(rows, []string{"", "", "in all", totals[currency].String() + " " + currency})
	}
	fmt.Fprintln(w)
	defer fmt.Fprintln(w)
	return Table(w, rows)
}

// Restored writes what was restored, and what its operator will meet.
func Restored(w io.Writer, v *ebbv1.Verification, complete bool, nextJob work.JobID) error {
	fmt.Fprintf(w, `Verified and restored %s.
Its head is %s.

Stop the old cluster if it still runs, then start Ebb with the same --data-dir or --nats.
- The next job gets the id %d, so that no id is used twice.
- If you revoked a token after this file was made, revoke it again. ebb up writes a new admin.token.
- Running jobs continue if their agents reconnect and still have them. If a node is gone, run ebb node lost NAME.
- If the old data directory still has agent/, move it to the new directory, so that this machine keeps its jobs.
- Deliveries are paused until you run ebb deliveries resume.
`, extent(v), codec.FormatHead(v.GetHeads()[0]), nextJob)
	if complete {
		return nil
	}
	_, err := fmt.Fprint(w,
		`- An export has only the log. Jobs' output and destinations' secrets are gone, and a waiting job that has a
  script or variables will fail. A file from ebb backup has all of these.
`)
	return err
}
