package show

import (
	"slices"
	"strconv"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/wire"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// placement says what a job asks of its nodes.
func placement(job *ebbv1.Job) string {
	var linked string
	if job.GetNvlink() {
		linked = "each worker's GPUs joined by NVLink"
	}
	return clauses(
		prefixed("on nodes with ", labels(job.GetNodeLabels())),
		prefixed("within one ", Word(job.GetWithin())),
		prefixed("if there is idle room, in one ", Word(job.GetPrefer())),
		linked)
}

func traits(t work.Traits) string {
	return clauses(prefixed("labels ", string(t.Labels)), prefixed("rack ", string(t.Rack)), prefixed("domain ", string(t.Domain)),
		prefixed("NVLink ", islandSizes(t.Islands)))
}

// islandSizes writes two islands of four as 4+4.
func islandSizes(all work.Islands) string {
	return strings.Join(wire.Each(all, func(i work.Island) string { return strconv.Itoa(len(i)) }), "+")
}

func islandDevices(all work.Islands) string {
	return strings.Join(wire.Each(all, func(i work.Island) string { return strings.Join(wire.Each(i, strconv.Itoa), ",") }), " | ")
}

func labels(values map[string]string) string { return strings.Join(wire.LabelPairs(values), ",") }

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// withoutEmpty drops those of the named columns that have nothing under their heading.
func withoutEmpty(rows [][]string, headings ...string) [][]string {
	for _, heading := range headings {
		column := slices.Index(rows[0], heading)
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			continue
		}
		for i, row := range rows {
			rows[i] = slices.Delete(row, column, column+1)
		}
	}
	return rows
}
