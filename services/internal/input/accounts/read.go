// Package accounts drafts a tree of budgets from Slurm's accounts, as sshare and sacctmgr print them.
package accounts

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
)

const (
	root   = "root"
	advice = `Any of these gives what is needed:
  sacctmgr --parsable2 show associations format=Cluster,Account,ParentName,User,Share,GrpTRES
  sacctmgr dump CLUSTER file=FILE
  sshare --all --parsable2`
)

var columns = table.Layout{"Account", "Share or Shares or Fairshare or RawShares"}

// An association is an account, or a user of one.
type association struct {
	line                  int
	account, parent, user string // the parent is empty where the file does not say
	share, groupTRES      string
}

func read(text table.Text) ([]association, error) {
	for l := range text.Lines() {
		if kind, _, _ := dumpEntry(l.Text); kind == "cluster" || kind == "parent" {
			return readDump(text)
		}
	}
	t, err := text.FindHeader(columns).Table()
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, advice)
	}
	return readTable(t)
}

func readTable(t *table.Table) (all []association, _ error) {
	share, parent := t.First("Share", "Shares", "Fairshare", "RawShares"), t.First("ParentName", "Par Name")
	var outline outline
	var cluster string
	err := t.Each(func(r *table.Row) {
		a := association{line: r.Line, account: strings.ToLower(r.Name("Account")), user: r.Text("User")}
		if a.user == "" {
			a.parent, a.share, a.groupTRES = strings.ToLower(r.Text(parent)), r.Text(share), r.Text("GrpTRES")
		}
		if len(all) == 0 {
			cluster = r.Text("Cluster")
		}
		r.Expect(strings.EqualFold(r.Text("Cluster"), cluster), "Cluster",
			fmt.Sprintf("%.80s as in the rows above; list one cluster, with cluster=NAME", cluster))
		if raw := r.Raw("Account"); !t.Has(parent) {
			r.Fail(outline.place(&a, len(raw)-len(strings.TrimLeft(raw, " "))))
		}
		all = append(all, a)
	})
	return all, err
}

// An outline is the accounts that a row of an indented tree could be under.
type outline struct {
	open   []string // by depth
	margin int      // of the first row
	nested bool
}

// place finds an account's parent. Slurm indents by one space for each level.
func (o *outline) place(a *association, indent int) error {
	if len(o.open) == 0 && a.user != "" {
		return nil
	} else if len(o.open) == 0 {
		o.margin = indent
	}
	depth := indent - o.margin
	o.nested = o.nested || depth != 0
	switch {
	case !o.nested:
		o.open = []string{a.account}
	case depth < 0 || (depth == 0 && o.open[0] == root) || depth > len(o.open) ||
		(a.user != "" && (depth == 0 || o.open[depth-1] != a.account)):
		return errors.New(
			"its indentation fits no account above it; the tree is read from the spaces before the accounts, so keep them as Slurm prints them")
	case a.user == "":
		o.open = append(o.open[:depth], a.account)
		if depth > 0 {
			a.parent = o.open[depth-1]
		}
	}
	return nil
}

// dumpEntry reads a line such as Account - 'vision':Fairshare=35:Description='a: b'.
func dumpEntry(line string) (kind, name string, options map[string]string) {
	kind, rest, found := strings.Cut(line, " - ")
	if !found {
		return "", "", nil
	}
	quoted := false
	fields := strings.FieldsFunc(rest, func(r rune) bool {
		quoted = quoted != (r == '\'')
		return r == ':' && !quoted
	})
	// The colon of a typed GRES is not quoted.
	options, last := map[string]string{}, ""
	for i, field := range fields {
		key, value, _ := strings.Cut(field, "=")
		switch {
		case i == 0:
			name = strings.Trim(field, "' \t")
		case strings.HasSuffix(options[last], "gres/gpu"):
			options[last] += ":" + field
		default:
			last = strings.ToLower(strings.TrimSpace(key))
			options[last] = strings.Trim(value, "' \t")
		}
	}
	return strings.ToLower(strings.TrimSpace(kind)), name, options
}

func readDump(text table.Text) (all []association, _ error) {
	parent, clusters := root, 0
	for l := range text.Lines() {
		switch kind, name, options := dumpEntry(l.Text); {
		case strings.HasPrefix(strings.TrimSpace(l.Text), "#"), kind == "qos":
		case kind == "cluster" && clusters == 0:
			clusters++
		case kind == "parent" && name != "":
			parent = strings.ToLower(name)
		case kind == "account" && name != "":
			all = append(all, association{
				line: l.Number, account: strings.ToLower(name), parent: parent, share: options["fairshare"],
				groupTRES: options["grptres"],
			})
		case kind == "user" && name != "":
			all = append(all, association{line: l.Number, account: parent, user: name})
		default:
			return nil, text.Errorf(l.Number,
				"it is %.40q, expected a Parent, an Account or a User of one cluster, as sacctmgr dump writes them",
				l.Text)
		}
	}
	return all, nil
}

// budget returns what an account's own row says. Slurm's shares are whole numbers.
func (a association) budget() (b config.Budget, inherits bool, _ error) {
	b = config.OpenBudget(config.NameFor(a.account))
	b.HPLimit = 0
	// A dump has the number that stands for "parent".
	inherits = strings.EqualFold(a.share, "parent") || a.share == "2147483647"
	if !inherits && a.share != "" {
		n, err := unit.ParseDecimal(strings.TrimSuffix(a.share, ".0"), 0)
		if err != nil || n > 1_000_000_000 || strings.Contains(strings.TrimSuffix(a.share, ".0"), ".") {
			return b, false, fmt.Errorf(
				"the share is %.40q, expected parent, or a whole number up to 1000000000 with no mark for thousands",
				a.share)
		}
		b.Share = config.Share(n) * config.OneShare
	}
	tres, ok := slurm.ParseTRES(a.groupTRES)
	if !ok {
		return b, false, fmt.Errorf("GrpTRES is %.40q, expected a list such as cpu=64,gres/gpu=8", a.groupTRES)
	}
	if tres.HasTotal {
		b.GPULimit = unit.GPUs(tres.GPUs) * unit.GPU
	}
	if b.Path == "" {
		return b, false, fmt.Errorf("the account is %.40q, expected a name with a letter or a digit", a.account)
	}
	return b, inherits, nil
}
