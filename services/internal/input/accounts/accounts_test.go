package accounts_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/input/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/fuzztest"
)

const (
	sshare = `Account|User|RawShares|NormShares
root|||0.000000
 root|root|1|0.02
 vision||35|0.68
  robots||parent|0.68
   robots|u2|1|0.5
   robots|u1|parent|0.5
 speech||15|0.29
  speech|u1|1|1
`
	aligned = `Account        User  RawShares
---------- -------- ----------
root
 vision                     35
  robots                parent
   robots        u2          1
   robots        u1          1
 speech                     15
  speech         u1          1
`
	associations = `Cluster|Account|Par Name|User|Share|GrpTRES|
c|root|||1||
c|robots|vision||parent||
c|robots||u1|1|gres/gpu=1|
c|robots||u1|1||
c|robots||u2|1||
c|vision|root||35|cpu=9,gres/gpu:a100=2,gres/gpu=64|
c|speech|root||15|gres/gpu:a100=2|
c|speech||u1|1||
`
	dump = `# Parent - 'commented'
Cluster - 'c':Fairshare=1:QOS='normal'
Parent - 'root'
User - 'root':DefaultAccount='root':Fairshare=1
Account - 'vision':Description='a:Fairshare=2':Fairshare=35:GrpTRES=cpu=9,gres/gpu:a100=2,gres/gpu=64
Account - 'speech':Fairshare=15
Parent - 'vision'
Account - 'robots':Fairshare=2147483647
Parent - 'robots'
User - 'u1':Fairshare=1
User - 'u2':Partition='gpu'
Parent - 'speech'
User - 'u1'
`
)

func draft(body string) (tree string, notes []string, _ error) {
	document, notes, err := accounts.Draft(table.Text{Name: "f", Body: body})
	if err != nil {
		return "", nil, err
	}
	c, err := clusterfile.Parse([]byte(document))
	for _, b := range c.Budgets {
		tree += fmt.Sprintf("%s %s %s %s; ", b.Path, b.Share, config.FormatLimit(b.GPULimit), b.Members)
	}
	return tree, notes, err
}

func TestEveryListingGivesTheSameTree(t *testing.T) {
	for body, limit := range map[string]string{
		sshare: "unlimited", aligned: "unlimited", associations: "64", dump: "64",
	} {
		got, notes, err := draft(body)
		if want := "vision 35 " + limit + " []; vision/robots 1 unlimited [u1 u2]; speech 15 unlimited [u1]; "; got != want || err != nil {
			t.Errorf("got %s, %v; expected %s", got, err, want)
		}
		if said := strings.Join(notes, " "); !strings.Contains(said, "share of 1 here: robots.") ||
			!strings.Contains(said, "their parents: vision.") {
			t.Errorf("it says %s", said)
		}
	}
}

func TestAListingWithoutParentsIsFlatAndSaysSo(t *testing.T) {
	got, notes, err := draft(strings.ReplaceAll(sshare, " ", ""))
	if !strings.Contains(got, "; robots 1") ||
		!strings.Contains(strings.Join(notes, " "), "every account is at the top level") {
		t.Errorf("got %s, %s, %v", got, notes, err)
	}
}

func TestADoubtfulListingIsRefused(t *testing.T) {
	for cause, body := range map[string]string{
		"line 9: its indentation":        strings.Replace(sshare, " speech||", "  speech||", 1),
		`line 4: the share is "35.000"`:  strings.Replace(sshare, "|35|", "|35.000|", 1),
		"list one cluster":               associations + "d|other|root||1||\n",
		`parent "vision" is not in`:      strings.Replace(associations, "c|vision|", "c|sight|", 1),
		"their own ancestors":            strings.Replace(associations, "vision|root", "vision|robots", 1),
		"no row of its own":              "Account|User|RawShares\nvision|u1|1\n",
		"sshare --all":                   "JobID|Account\n1|vision\n",
		"line 14: it is \"Acount - 'x'":  dump + "Acount - 'x'\n",
		"siblings need different names":  "Account|Share\na b|1\na-b|1\n",
		`account "vision" is also on li`: "Account|Share\nvision|1\nVision|1\n",
	} {
		if _, _, err := draft(body); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, expected %s", err, cause)
		}
	}
}

// FuzzDraft demands that every draft is a cluster.yaml that can be applied.
func FuzzDraft(f *testing.F) {
	fuzztest.Seed(f, sshare, aligned, associations, dump)
	f.Add("Cluster|Account|Share\n" + strings.Repeat("x", 3000) + "|a|1\nother|b|1\n")
	f.Fuzz(func(t *testing.T, body string) {
		document, notes, err := accounts.Draft(table.Text{Name: "f", Body: body})
		if fuzztest.Refused(t, err) {
			return
		}
		if c, err := clusterfile.Parse([]byte(document)); err != nil || len(c.Budgets) == 0 {
			t.Errorf("the draft does not apply: %v in\n%s", err, document)
		}
		if said := strings.Join(notes, " "); !utf8.ValidString(said) {
			t.Errorf("the notes are not UTF-8: %q", said)
		}
	})
}
