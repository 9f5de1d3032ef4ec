package console

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/ebb-scheduler/ebb/services/internal/present/chart"
)

//go:embed pages assets
var files embed.FS

// A page is an answer: a template with its data, a redirect, or only a status.
type page struct {
	template string
	status   int // 200 if it is zero
	redirect string

	Title     string
	Still     bool // it does not keep itself up to date
	Anonymous bool // it answers a request that has no session
	Data      any
}

// done answers a form that has had its effect. The script then reloads the page.
var done = page{status: http.StatusNoContent}

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(formats()).ParseFS(files, "pages/*.html"))
})

// send writes nothing of a page that fails half way.
func (v *visit) send(p page) {
	if p.redirect != "" {
		http.Redirect(v.w, v.r, p.redirect, http.StatusSeeOther)
		return
	}
	if p.template == "" {
		v.w.WriteHeader(p.status)
		return
	}
	var body bytes.Buffer
	if err := templates().ExecuteTemplate(&body, p.template+".html", struct {
		*visit
		page
	}{v, p}); err != nil {
		v.Logger.Error("a page of the console cannot be drawn", "page", p.template, "error", err)
		http.Error(v.w, "this page cannot be drawn; the gateway's log says why", http.StatusInternalServerError)
		return
	}
	write(v.w, v.r, cmp.Or(p.status, http.StatusOK), "text/html; charset=utf-8", body.Bytes())
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, err := files.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if name == "console.css" {
		content = append([]byte(chart.Style()), content...)
	}
	w.Header().Set("Cache-Control", "no-cache")
	write(w, r, http.StatusOK, mime.TypeByExtension(path.Ext(name)), content)
}

// write sends no body that the browser has already. No page holds a secret that compression could give away.
func write(w http.ResponseWriter, r *http.Request, status int, contentType string, body []byte) {
	hash := sha256.Sum256(body)
	tag := fmt.Sprintf(`W/"%x"`, hash[:12])
	w.Header().Set("ETag", tag)
	w.Header().Set("Vary", "Accept-Encoding")
	if status == http.StatusOK && r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", contentType)
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(body) // a buffer takes everything
		_ = packer.Close()
		body = packed.Bytes()
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // there is nobody else to tell
}
