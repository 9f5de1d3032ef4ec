// Package sinfo implements Slurm's sinfo command, which lists partitions and nodes.
package sinfo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/columns"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/command"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/nodeview"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/queryargs"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/timetext"
)

var syntax = queryargs.Syntax{
	Usage: "sinfo [OPTIONS]",
	Options: `all|a dead|d exact|e format|o= Format|O= help hide iterate|i= list-reasons|R local long|l noconvert
		Node|N nodes|n= noheader|h partition|p= responding|r sort|S= states|t= summarize|s verbose|v`,
	Unsupported: "federation json reservation|T yaml",
}

// A query is what one command line asks for.
type query struct {
	args   queryargs.Args
	clock  timetext.Clock
	wanted func(nodeview.Node) bool
	layout columns.Layout[group]
	order  func(a, b group) int
}

// Run is sinfo.
func Run(ctx context.Context, words []string) error {
	args, err := syntax.Parse(words)
	if err != nil {
		return err
	}
	return args.Report(ctx, func() error {
		clock, err := timetext.NewClock()
		if err != nil {
			return err
		}
		q, err := newQuery(args, clock)
		if err != nil {
			return err
		}
		return command.OnCluster(func(api ebbv1.EbbServiceClient) error {
			cluster, err := nodeview.Read(ctx, api)
			if err != nil {
				return err
			}
			return q.write(os.Stdout, cluster)
		})
	})
}

func newQuery(args queryargs.Args, clock timetext.Clock) (q query, err error) {
	if len(args.Operands) > 0 {
		return q, fmt.Errorf("unknown argument %.40q; name nodes with --nodes", args.Operands[0])
	}
	args.Default("SINFO_FORMAT", "format", "Format", "long", "summarize", "list-reasons")
	args.Default("SINFO_PARTITION", "partition")
	args.Default("SINFO_SORT", "sort")
	q = query{args: args, clock: clock}
	if q.wanted, err = nodeFilter(args); err != nil {
		return q, err
	}
	order := "P,-t"
	if args.Has("Node") {
		order = "N"
	}
	fields := q.fields()
	if q.order, err = fields.ParseSort(cmp.Or(args.Last("sort").Value, order)); err != nil {
		return q, err
	}
	if given := args.Last("format", "Format"); given.Name == "Format" {
		q.layout, err = fields.ParseNames(given.Value)
	} else {
		q.layout, err = fields.ParseLetters(cmp.Or(given.Value, q.standardFormat()))
	}
	return q, err
}

func (q query) standardFormat() string {
	switch long := q.args.Has("long"); {
	case q.args.Has("summarize"):
		return "%9P %.5a %.10l %.16F %N"
	case q.args.Has("Node") && long:
		return "%9N %.6D %.9P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E"
	case q.args.Has("Node"):
		return "%9N %.6D %.9P %6t"
	case q.args.Has("list-reasons") && long:
		return "%20E %12U %19H %6t %N"
	case q.args.Has("list-reasons"):
		return "%20E %9u %19H %N"
	case long:
		return "%9P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N"
	}
	return "%9P %.5a %.10l %.6D %.6t %N"
}

func (q query) write(w io.Writer, cluster nodeview.Cluster) error {
	groups := q.groups(cluster)
	slices.SortStableFunc(groups, q.order)
	if !q.args.Has("format", "Format") { // the standard formats make room for the longest name
		for i, c := range q.layout.Columns {
			if c.Width > 0 && (c.Letter == 'P' || c.Letter == 'N') {
				for _, g := range groups {
					q.layout.Columns[i].Width = max(q.layout.Columns[i].Width, len(c.Value(g)))
				}
			}
		}
	}
	header := !q.args.Has("noheader")
	if header && q.args.Has("long", "iterate") {
		if _, err := io.WriteString(w, q.clock.Banner()); err != nil {
			return err
		}
	}
	return q.layout.Write(w, groups, header)
}

// A group is the nodes that share a line.
type group struct {
	partition *ebbv1.Partition
	nodes     []nodeview.Node
	first     int // the place of its first node among all the cluster's
}

// groups puts together the nodes that look alike in every column that does not sum them up.
func (q query) groups(cluster nodeview.Cluster) (groups []group) {
	places := map[string]int{}
	add := func(g group) {
		key := q.likeness(g)
		if place, seen := places[key]; seen {
			groups[place].nodes = append(groups[place].nodes, g.nodes...)
		} else {
			places[key], groups = len(groups), append(groups, g)
		}
	}
	showsPartition := slices.ContainsFunc(q.layout.Columns, func(c columns.Column[group]) bool {
		return c.Letter == 'P' || c.Letter == 'R'
	})
	for _, p := range cluster.Partitions {
		if names := q.args.List("partition"); len(names) > 0 && !slices.Contains(names, p.Source.GetName()) {
			continue
		}
		nodes := slices.DeleteFunc(slices.Clone(p.Nodes), func(n nodeview.Node) bool { return !q.wanted(n) })
		for _, n := range nodes {
			add(group{partition: p.Source, nodes: []nodeview.Node{n}})
		}
		if len(nodes) == 0 && showsPartition && !q.args.Has("Node", "list-reasons") {
			add(group{partition: p.Source})
		}
	}
	for i, g := range groups { // a node may have come from several partitions
		slices.SortFunc(g.nodes, func(a, b nodeview.Node) int { return nodeview.CompareNames(a.Name(), b.Name()) })
		groups[i].nodes = slices.Compact(g.nodes)
		if len(g.nodes) > 0 {
			groups[i].first, _ = cluster.Find(g.nodes[0].Name())
		}
	}
	return groups
}

func (q query) likeness(g group) string {
	var values []string
	if q.args.Has("Node") {
		values = append(values, g.partition.GetName(), nodeview.List(g.nodes))
	}
	for _, c := range q.layout.Columns {
		if !slices.Contains(summed, c.Name) && (q.args.Has("exact") || !slices.Contains(approximate, c.Name)) {
			values = append(values, c.Value(g))
		}
	}
	return strings.Join(values, "\x00")
}
