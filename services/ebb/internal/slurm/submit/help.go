package submit

import (
	"fmt"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/input/sbatch"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/getopt"
)

func help() string {
	var w strings.Builder
	w.WriteString("Usage: sbatch [OPTIONS...] [SCRIPT [ARGS...]]\n\n" +
		"Submit a batch script to Ebb. Without SCRIPT or --wrap, it is read from standard input.\n" +
		"The options mean what they do in Slurm; docs/reference/sbatch.md has the differences.\n")
	for _, section := range []struct {
		treatment sbatch.Treatment
		heading   string
	}{
		{sbatch.Honoured, "Options"},
		{sbatch.Ignored, "Options that are ignored, with a note"},
		{sbatch.Refused, "Options that are refused"},
	} {
		fmt.Fprintf(&w, "\n%s:\n", section.heading)
		for _, o := range sbatch.Options() {
			if sbatch.TreatmentOf(o.Name) == section.treatment {
				fmt.Fprintf(&w, "  %s\n", usage(o))
			}
		}
	}
	return w.String()
}

func usage(o getopt.Option) string {
	short := "    "
	if o.Letter != 0 {
		short = fmt.Sprintf("-%c, ", o.Letter)
	}
	values := map[getopt.Argument]string{getopt.Value: "=VALUE", getopt.AttachedValue: "[=VALUE]"}
	return short + "--" + o.Name + values[o.Takes]
}
