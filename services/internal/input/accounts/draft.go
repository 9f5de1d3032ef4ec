package accounts

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
)

const heading = `# Drafted from Slurm's accounts. Before you apply it, give an hp_limit to each budget that may
# have hp jobs, and add prices. QOS, partitions, users' own shares and limits other than
# GrpTRES=gres/gpu are not carried over.
`

// maxDepth is more than cluster.yaml allows, which then says so in its own words.
const maxDepth = 64

type account struct {
	config.Budget // whose path is only its name
	association
	members    map[string]bool
	inherits   bool         // its share is "parent"
	userShares config.Share // the sum, if it inherits
}

type draft struct {
	accounts map[string]*account
	children map[string][]*account
	// What needs a second look.
	flat, rootless               bool
	inheriting, renamed, unnamed []string
}

// Draft returns a cluster.yaml with a budget for each account and all their users, and sentences on what was assumed.
func Draft(text table.Text) (document string, notes []string, _ error) {
	all, err := read(text)
	if err != nil {
		return "", nil, err
	}
	d := &draft{accounts: map[string]*account{}, children: map[string][]*account{}, flat: true}
	for _, a := range all {
		if err := d.addAccount(a); err != nil {
			return "", nil, text.Errorf(a.line, "%w", err)
		}
	}
	for _, a := range all {
		if err := d.link(a); err != nil {
			return "", nil, text.Errorf(a.line, "%w", err)
		}
	}
	d.rootless = slices.ContainsFunc(all, func(a association) bool { return a.user == "" && a.parent == "" }) &&
		!slices.ContainsFunc(all, func(a association) bool { return a.account == root })
	tree := d.under(root, "", maxDepth)
	switch {
	case len(d.accounts) == 0:
		return "", nil, fmt.Errorf("%s has no account but root.\n%s", text.Name, advice)
	case len(tree) < len(d.accounts):
		return "", nil, fmt.Errorf("%s has accounts that are their own ancestors, or too far below root", text.Name)
	}
	document = heading + clusterfile.FormatTeams(tree, d.users())
	if _, err := clusterfile.Parse([]byte(document)); err != nil {
		return "", nil, fmt.Errorf("the accounts of %s make no valid cluster.yaml: %w", text.Name, err)
	}
	return document, d.notes(text.Name), nil
}

func (d *draft) addAccount(a association) error {
	if a.user != "" || a.account == root {
		return nil
	}
	if earlier := d.accounts[a.account]; earlier != nil {
		return fmt.Errorf(
			"the account %.80q is also on line %d; list one cluster, and with users only if there is a User column",
			a.account, earlier.line)
	}
	b, inherits, err := a.budget()
	if inherits {
		d.inheriting = append(d.inheriting, b.Path)
	}
	if b.Path != a.account {
		d.renamed = append(d.renamed, b.Path)
	}
	d.accounts[a.account] = &account{Budget: b, association: a, members: map[string]bool{}, inherits: inherits}
	return err
}

// link puts an account under its parent, or a user into their account.
func (d *draft) link(a association) error {
	own := d.accounts[a.account]
	if own != nil && own.inherits && a.user != "" {
		share, _, err := parseShare(a.share)
		if err != nil {
			return err
		}
		own.userShares = min(own.userShares+share, maxShare)
	}
	switch _, unfit := config.ParseUser(a.user); {
	case a.account == root:
	case own == nil:
		return fmt.Errorf("the account %.80q has users, but no row of its own with its share; list all associations",
			a.account)
	case a.user != "" && unfit != nil:
		d.unnamed = append(d.unnamed, fmt.Sprintf("%.40q", a.user))
	case a.user != "":
		own.members[a.user] = true
	case a.parent == "" || a.parent == root:
		d.children[root], d.flat = append(d.children[root], own), d.flat && a.parent == ""
	case d.accounts[a.parent] == nil:
		return fmt.Errorf("its parent %.80q is not in the file; list all associations", a.parent)
	default:
		d.children[a.parent], d.flat = append(d.children[a.parent], own), false
	}
	return nil
}

func (d *draft) under(parent, prefix string, depth int) (tree config.Budgets) {
	if depth == 0 {
		return nil
	}
	for _, a := range d.children[parent] {
		b := a.Budget
		if a.inherits {
			b.Share = max(d.weight(a, depth), config.OneShare)
		}
		b.Path, b.Members = prefix+b.Path, slices.Sorted(maps.Keys(a.members))
		tree = append(append(tree, b), d.under(a.account, b.Path+"/", depth-1)...)
	}
	return tree
}

// weight is what an account counts for among its siblings. If its share is "parent", Slurm lets its
// children and users compete with those siblings directly, so it counts for the sum of their shares.
func (d *draft) weight(a *account, depth int) config.Share {
	if !a.inherits || depth == 0 {
		return a.Share
	}
	sum := a.userShares
	for _, child := range d.children[a.account] {
		sum = min(sum+d.weight(child, depth-1), maxShare)
	}
	return sum
}

func (d *draft) users() []string {
	users := map[string]bool{}
	for _, a := range d.accounts {
		maps.Copy(users, a.members)
	}
	return slices.Sorted(maps.Keys(users))
}

func (d *draft) notes(file string) []string {
	var open []string
	for _, name := range slices.Sorted(maps.Keys(d.accounts)) {
		a := d.accounts[name]
		if len(a.members) == 0 {
			open = append(open, a.Path)
		}
	}
	notes := []string{
		fmt.Sprintf(
			"Read %s. Budgets created from accounts: %d. Users added as members: %d. "+
				"The root account and its users are left out.", file,
			len(d.accounts), len(d.users())),
	}
	if d.flat {
		notes = append(notes, "No ParentName or indentation shows a tree, so every account is at the top level.")
	} else if d.rootless {
		notes = append(notes, "The file does not list root, so accounts may be missing, "+
			"and the indentation may put an account under the wrong parent. List all accounts to be sure.")
	}
	note := func(names []string, sentence string) {
		const shown = 10
		if len(names) > shown {
			names = append(names[:shown:shown], fmt.Sprintf("%d more", len(names)-shown))
		}
		if len(names) > 0 {
			notes = append(notes, sentence+": "+strings.Join(names, ", ")+".")
		}
	}
	note(d.inheriting,
		"These accounts have the share \"parent\" in Slurm, so each gets the sum of the shares of its child "+
			"accounts and users")
	note(open, "These budgets have no members, so anyone who may use the parent budget may use them")
	note(d.renamed, "These accounts are renamed, to make valid budget names")
	note(d.unnamed, "These users are left out, because their names are not valid in Ebb")
	return notes
}
