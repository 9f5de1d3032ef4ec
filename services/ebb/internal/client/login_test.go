package client

import "testing"

func TestAKeptTokenGoesToItsOwnServerAlone(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "EBB_SERVER", "EBB_TOKEN", "EBB_TOKEN_FILE"} {
		t.Setenv(name, "")
	}
	for _, target := range []Target{
		{Server: "https://a.invalid:7433", Token: "first"}, {Server: "https://b.invalid/", Token: "last"},
	} {
		if err := target.LogIn(); err != nil {
			t.Fatal(err)
		}
	}
	for server, want := range map[string]string{
		"":                        "last",
		"https://b.invalid":       "last",
		"https://A.invalid:7433/": "first",
		"http://a.invalid:7433":   "",
		"https://a.invalid:7434":  "",
		"https://c.invalid:7433":  "",
	} {
		if got, err := (Target{Server: server}).Resolve(); got.Token != want || (err == nil) != (want != "") {
			t.Errorf("server %q gets token %q and error %v, want %q", server, got.Token, err, want)
		}
	}
}
