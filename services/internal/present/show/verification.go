package show

import (
	"cmp"
	"fmt"
	"io"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

// Verification writes what was checked, what is wrong, and the heads to keep.
func Verification(w io.Writer, v *ebbv1.Verification) error {
	for _, finding := range v.GetFindings() {
		fmt.Fprintln(w, "FAILED:", Text(finding.GetMessage()))
	}
	if len(v.GetHeads()) == 0 {
		_, err := fmt.Fprintf(w, "The log is not sound. The check stopped at the fault, after %s.\n",
			plural(int(v.GetCommits()), "commit"))
		return err
	}
	fmt.Fprintf(w, "The log is sound: %s.\n", extent(v))
	if uncharged := v.GetUnchargedAttempts(); uncharged > 0 {
		fmt.Fprintf(w, "Billing has not yet charged for the last %s that ended.\n", plural(int(uncharged), "attempt"))
	}
	if matched := v.GetHeadsMatched(); matched > 0 {
		fmt.Fprintf(w, "It agrees with %s.\n", plural(int(matched), "kept head"))
	} else {
		fmt.Fprintln(w,
			"No --head was given, so this check cannot detect a log that was consistently rewritten or truncated.")
	}
	switch ledger := v.GetLedger(); {
	case ledger != nil && v.GetSound():
		fmt.Fprintf(w, "The ledger agrees with it: %s, through commit %d.\n",
			plural(int(ledger.GetRows()), "row"), ledger.GetPosition())
	case ledger.GetPosition() > 0:
		fmt.Fprintln(w, "The ledger differs from the log. To rebuild the ledger, run ebb audit rebuild-ledger.")
	}
	fmt.Fprintln(w)
	rows := [][]string{{"HEAD OF", "TO KEEP, FOR --head"}}
	for _, head := range v.GetHeads() {
		rows = append(rows, []string{cmp.Or(head.GetWriter(), "the whole log"), codec.FormatHead(head)})
	}
	return Table(w, rows)
}

func extent(v *ebbv1.Verification) string {
	text := plural(int(v.GetCommits()), "commit") + " with " + plural(int(v.GetEvents()), "event")
	if v.GetEndTime() != nil {
		text += ", up to " + clock(v.GetEndTime())
	}
	return text
}
