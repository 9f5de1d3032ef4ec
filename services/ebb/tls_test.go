package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// certify writes a self-signed NAME.pem and NAME.key for a host.
func (c *cluster) certify(name, host string, until time.Time) {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: until.Add(-48 * time.Hour), NotAfter: until,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	c.write(name+".key", string(pem.EncodeToMemory(&pem.Block{
		Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private)),
	})))
	c.write(name+".pem", string(pem.EncodeToMemory(&pem.Block{
		Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private)),
	})))
}

func (c *cluster) refuses(want, call string) {
	c.t.Helper()
	if _, stderr, code := c.try(strings.Fields(call)...); code != 2 || !strings.Contains(stderr, want) {
		c.t.Errorf("ebb %s exited with %d: %s\nwant: %s", call, code, stderr, want)
	}
}

func TestTLS(t *testing.T) {
	c, tomorrow := newCluster(t), time.Now().Add(24*time.Hour)
	c.certify("head", "head.invalid", tomorrow)
	c.certify("old", "127.0.0.1", time.Now().Add(-time.Hour))
	c.refuses("does not match", "up --listen 127.0.0.1:0 --tls-cert head.pem --tls-key old.key")
	c.refuses("expired at", "up --listen 127.0.0.1:0 --tls-cert old.pem --tls-key old.key")

	// Its own agent and clients need neither the certificate's name nor its authority.
	c.up = c.spawn("up", "--data-dir", c.path("data"), "--listen", "127.0.0.1:0", "--fake-gpus", "1", "--tls-cert",
		"head.pem", "--tls-key", "head.key")
	says := func(text string) { eventually(t, text, func() bool { return strings.Contains(c.up.said(), text) }) }
	says("Ebb is up at https://")
	c.url = announcement.FindStringSubmatch(c.up.said())[1]
	c.ebb("wait", c.submit("", "true"))

	far := &cluster{
		t: t, home: c.home,
		env: append([]string{"XDG_DATA_HOME=" + c.path("far"), "EBB_TOKEN=" + c.token("admin")}, c.env...),
	}
	far.refuses(`is for ["head.invalid"], not 127.0.0.1`, "jobs --ca-file head.pem --server "+c.url)
	c.certify("head", "127.0.0.1", tomorrow)
	says("certificate is renewed")
	c.write("head.key", c.read("old.key"))
	says("the old one stays")

	expired := httptest.NewUnstartedServer(nil)
	expired.TLS = &tls.Config{
		Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(c.path("old.pem"), c.path("old.key")))},
	}
	expired.EnableHTTP2 = true
	expired.StartTLS()
	defer expired.Close()
	proxy := httptest.NewTLSServer(nil)
	defer proxy.Close()
	plain := httptest.NewServer(nil)
	defer plain.Close()
	for want, flags := range map[string]string{
		"unknown authority":        "--server " + c.url,
		"speaks TLS; use https://": "--server " + strings.Replace(c.url, "https", "http", 1),
		"does not speak TLS":       "--server " + strings.Replace(plain.URL, "http", "https", 1),
		"does not offer HTTP/2":    "--server " + proxy.URL,
		"expired at":               "--ca-file old.pem --server " + expired.URL,
		"holds no certificate":     "--ca-file old.key --server " + c.url,
	} {
		for _, call := range []string{"wait 1 ", "logs 1 ", "agent --fake-gpus 1 "} {
			far.refuses(want, call+flags)
		}
	}

	far.ebb("login", c.url, "--ca-file", "head.pem", "--token", c.token("admin"))
	far.ebb("job", "1")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.read("head.pem")))
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, c.url+"/v1/jobs/1", nil))
	request.Header.Set("Authorization", "Bearer "+c.token("admin"))
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("REST answers %s", response.Status)
	}

	// The command line sits out its rate, for calls and for streams.
	c.ebb("apply", "-f", c.write("slow.yaml", "api: {admin_requests_per_second: 1, burst: 1}"))
	eventually(t, "a stream is put off", func() bool {
		_, stderr, code := c.try("logs", "1")
		return code == 0 && strings.Contains(stderr, "waiting, since admin has made more than 1 requests a second")
	})
	if _, stderr, code := c.try("cancel", "1", "1"); !strings.Contains(stderr, "waiting, since") || code == 1 {
		t.Errorf("exited with %d: %s", code, stderr)
	}
}
