package accounts_test

import (
	"fmt"
	"slices"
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
   robots        u1     parent
 speech                     15
  speech         u1          1
`
	associations = `Cluster|Account|Par Name|User|Share|GrpTRES|
c|root|||1||
c|robots|vision||parent||
c|robots||u1|parent|gres/gpu=1|
c|robots||u1|parent||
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
User - 'u1':Fairshare=parent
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
		if said := strings.Join(notes, " "); !strings.Contains(said, "child accounts and users: robots.") ||
			!strings.Contains(said, "may use them: vision.") {
			t.Errorf("it says %s", said)
		}
	}
}

// An agent starts no job of a user whom cluster.yaml does not list.
func TestSlurmsUsersKeepTheirUnixNames(t *testing.T) {
	document, _, err := accounts.Draft(table.Text{Name: "f", Body: sshare})
	if err != nil {
		t.Fatal(err)
	}
	c, err := clusterfile.Parse([]byte(document))
	if want := (config.Users{{Name: "u1", UnixUser: "u1"}, {Name: "u2", UnixUser: "u2"}}); !slices.Equal(c.Users, want) {
		t.Errorf("got %v, %v; expected %v", c.Users, err, want)
	}
}

func TestAListingWithoutParentsIsFlatAndSaysSo(t *testing.T) {
	got, notes, err := draft(strings.ReplaceAll(sshare, " ", ""))
	if !strings.Contains(got, "; robots 1") ||
		!strings.Contains(strings.Join(notes, " "), "every account is at the top level") {
		t.Errorf("got %s, %s, %v", got, notes, err)
	}
}

func TestSharesAreTheRawSharesInEveryFormOfSshare(t *testing.T) {
	rows := [][]string{
		{"Account", "User", "RawUsage", "RawShares", "EffectvUsage", "FairShare", "LevelFS", "TRESRunMins"},
		{"root", "", "6744067132527000000000000", "", "1.000000", "", "", "cpu=0,mem=+"},
		{" vision", "", "6744067132527000000000000", "70", "0.900000", "", "0.777778", "cpu=0,mem=+"},
		{"  vision", "u1", "674406713252", "1", "1.000000", "0.500000", "inf", "cpu=0,mem=+"},
		{" speech", "", "12", "30", "0.100000", "", "12345678.000000", "cpu=0,mem=+"},
	}
	const widths = "%-20s %10s %11s %10s %13s %10s %10s %11s \n"
	var parsable2, fixed strings.Builder
	for i, row := range rows {
		fmt.Fprintln(&parsable2, strings.Join(row, "|"))
		fmt.Fprintf(&fixed, widths, row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7])
		if i == 0 {
			for _, width := range []int{20, 10, 11, 10, 13, 10, 10, 11} {
				fixed.WriteString(strings.Repeat("-", width) + " ")
			}
			fixed.WriteString("\n")
		}
	}
	for _, body := range []string{
		parsable2.String(), strings.ReplaceAll(parsable2.String(), "\n", "|\n"), fixed.String(),
		"CLUSTER: c\n" + fixed.String(), "Account|User|Fairshare\nvision||70\nvision|u1|1\nspeech||30\n",
	} {
		if got, _, err := draft(body); got != "vision 70 unlimited [u1]; speech 30 unlimited []; " || err != nil {
			t.Errorf("got %s, %v from\n%s", got, err, body)
		}
	}
}

func TestPaddingOnTheLeftIsNotIndentation(t *testing.T) {
	got, _, err := draft(`   Account     Share
---------- ---------
      root         1
       lab        70
        ml        30
`)
	if got != "lab 70 unlimited []; ml 30 unlimited []; " || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAnAccountWithItsParentsShareWeighsAsMuchAsItsChildren(t *testing.T) {
	got, _, err := draft("Account|User|RawShares\nroot||\n a||30\n b||parent\n  b|u1|5\n  c||40\n" +
		"  d||parent\n   e||25\n  f||parent\n")
	const want = "a 30 []; b 70 [u1]; b/c 40 []; b/d 25 []; b/d/e 25 []; b/f 1 []; "
	if got = strings.ReplaceAll(got, " unlimited", ""); got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAPartOfTheTreeIsPointedOut(t *testing.T) {
	_, notes, err := draft("Account|RawShares\n vision|70\n  dictation|30\n")
	if !strings.Contains(strings.Join(notes, " "), "does not list root") {
		t.Errorf("got %s, %v", notes, err)
	}
}

func TestADoubtfulListingIsRefused(t *testing.T) {
	for cause, body := range map[string]string{
		"line 9: its indentation":        strings.Replace(sshare, " speech||", "  speech||", 1),
		`line 4: the share is "35.000"`:  strings.Replace(sshare, "|35|", "|35.000|", 1),
		"list one cluster":               associations + "d|other|root||1||\n",
		`parent "vision" is not in`:      strings.Replace(associations, "c|vision|", "c|sight|", 1),
		"their own ancestors":            strings.Replace(associations, "vision|root", "vision|robots", 1),
		"add RawShares":                  "Account|User|FairShare\nroot||\n vision||\n",
		"computed from usage":            "Account|User|FairShare\nroot||1.000000\n vision||1.000000\n",
		`line 3: RawShares is ""`:        "Account|User|RawShares\nroot||\n vision||\n",
		"without --noheader":             "root" + strings.SplitN(sshare, "root", 2)[1],
		"cut short":                      strings.Replace(aligned, " speech   ", " speech-r+", 1),
		"do not line up":                 strings.Replace(aligned, " speech   ", " speech-research", 1),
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
