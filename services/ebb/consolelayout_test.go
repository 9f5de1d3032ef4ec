package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save each page of the console in this `DIR`")

const longNames = `
budgets:
  - name: computational-neuroscience-and-machine-perception
    hp_limit: 8
    spending_limit: 900000000000
    children: [{name: embodied-agents-and-dexterous-manipulation, hp_limit: 8, spending_limit: 20000000}]
prices: {currency: IDR, rates: [{class: hp, per_gpu_hour: 999999.999999}, {class: spot, per_gpu_hour: 987654.321}]}
`

// outOfReach lists the text that is cut off, or that lies beyond the page where no scrolling reaches it.
const outOfReach = `[...document.querySelectorAll("main *")].filter(e => {
	if (e.closest("svg") || ![...e.childNodes].some(n => n.nodeType == 3 && n.data.trim())) return false;
	if (!e.checkVisibility()) return e.matches("td.number, dd") && !e.closest("details");
	let box = e.parentElement;
	while (box && !/auto|scroll/.test(getComputedStyle(box).overflowX)) box = box.parentElement;
	const cut = /hidden|clip/.test(getComputedStyle(e).overflowX) && e.scrollWidth > e.clientWidth + 1 && !e.closest("[title]");
	return cut || ((!box || matchMedia("print").matches) && e.getBoundingClientRect().right > document.documentElement.clientWidth + 1);
}).map(e => e.outerHTML.slice(0, 120)).join("\n")`

func TestNoFigureIsOutOfReachAtAnyWidthOrInPrint(t *testing.T) {
	program := findChromium(t)
	c := newCluster(t)
	const node, budget = "gpu-node-017.dc1.research-computing.example.org", "computational-neuroscience-and-machine-perception"
	c.start("--config", c.write("cluster.yaml", longNames))
	c.joinNode(node, "--fake-gpus", "8", "--gpu-model", "NVIDIA-H100-80GB-HBM3")
	flags := "--class hp --time 1h --budget " + budget + "/embodied-agents-and-dexterous-manipulation --name " +
		strings.Repeat("pretrain_resnet_", 6) + " "
	running, charged := c.submit(flags+"--gpus 6", "seq 300; await done"), c.submit(flags+"--gpus 2", "sleep 1")
	c.rated(c.ended(charged))
	waiting := c.submit(flags+"--gpus 8", "true")
	c.ebb("node", "drain", node, "--reason", "the fan in the second power supply is being replaced")

	b := newBrowser(t, program)
	b.open(c.ebb("console"))
	b.awaitText(".who", "admin")
	for i, path := range []string{
		"", "nodes/" + node, "jobs", "jobs/" + running, "jobs/" + waiting, "jobs/" + charged + "/story", "spot", "budgets",
		"invoices", "invoices/draft?organization=" + budget, "events",
	} {
		b.open(c.url + "/console/" + path)
		b.awaitText(".who", "admin")
		for _, view := range []struct {
			width int64
			media string
		}{{360, "screen"}, {390, "screen"}, {1280, "screen"}, {720, "print"}} {
			b.do(chromedp.EmulateViewport(view.width, 800), chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
				_, err := cdp.Call(ctx, target, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: view.media})
				return err
			}))
			if lost := b.value(outOfReach); lost != "" {
				t.Errorf("/console/%s at %v has this out of reach:\n%s", path, view, lost)
			}
			if *screenshots != "" {
				picture := must(chromedp.Run(b.tab, chromedp.FullScreenshot(100)))
				must(0, os.WriteFile(fmt.Sprintf("%s/%d-%02d.png", *screenshots, view.width, i), picture, 0o600))
			}
		}
	}
	c.write("done", "")
}
