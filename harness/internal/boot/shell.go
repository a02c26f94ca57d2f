package boot

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/eksdrill/eksdrill/internal/eksami"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

// variables holds the last value that any script gives each shell variable.
// Nothing is run to find them.
type variables map[string]string

func (v variables) expand(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	config := &expand.Config{Env: expand.FuncEnviron(func(name string) string { return v[name] })}
	value, err := expand.Literal(config, word)
	if err != nil || len(value) > userdata.MaxSize || strings.Contains(value, unknown) {
		return unknown
	}
	return value
}

// expandText expands text as the body of a here-document.
func (v variables) expandText(text string) string {
	word, err := syntax.NewParser().Document(strings.NewReader(text))
	if err != nil {
		return unknown
	}
	return v.expand(word)
}

// A splice replaces part of a script.
type splice struct {
	from, to uint
	text     string
}

// shell edits the arguments of bootstrap.sh, and
// the files that the script writes from here-documents.
func (w rewriter) shell(script string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return w.unparsed(script)
	}
	var splices []splice
	editWord := func(key string, word *syntax.Word) {
		if value := w.edit(field{eksami.AL2, key}, w.variables.expand(word)); value != "" {
			splices = append(splices, splice{word.Pos().Offset(), word.End().Offset(), userdata.Quote(value)})
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Assign:
			if node.Name != nil && node.Value != nil {
				w.variables[node.Name.Value] = cmp.Or(w.variables.expand(node.Value), w.variables[node.Name.Value])
			}
		case *syntax.CallExpr:
			w.bootstrapArguments(node.Args, editWord)
		case *syntax.Redirect:
			if body, found := hereDocument(script, node); found {
				if body.text = w.file(script[body.from:body.to]); body.text != script[body.from:body.to] {
					splices = append(splices, body)
				}
				return false
			}
		}
		return true
	})
	slices.SortFunc(splices, func(a, b splice) int { return cmp.Compare(b.from, a.from) })
	end := uint(len(script))
	for _, s := range splices {
		if s.to <= end { // a call nested in another's argument is left alone
			script, end = script[:s.from]+s.text+script[s.to:], s.from
		}
	}
	return script
}

// unparsed still tells a script with a bootstrap from a fragment. The node's
// shell will say what is wrong with it.
func (w rewriter) unparsed(script string) string {
	if strings.Contains(script, "/etc/eks/bootstrap.sh ") {
		w.edit(field{eksami.AL2, nameKey}, "")
	}
	return script
}

// hereDocument finds the body of a here-document, without its closing line.
func hereDocument(script string, redirect *syntax.Redirect) (splice, bool) {
	if redirect.Hdoc == nil {
		return splice{}, false
	}
	from, end := redirect.Hdoc.Pos().Offset(), min(redirect.Hdoc.End().Offset(), uint(len(script)))
	if from >= end {
		return splice{}, false
	}
	return splice{from: from, to: from + uint(strings.LastIndexByte(script[from:end], '\n')+1)}, true
}

func (w rewriter) bootstrapArguments(words []*syntax.Word, editWord func(key string, word *syntax.Word)) {
	literal := func(i int) string { return w.variables.expand(words[i]) }
	// It may follow sudo, timeout or a retry function. To these it is only a file.
	handlers := strings.Fields("[ awk cat chmod chown cp echo grep install ln ls mv patch printf rm sed stat tee test")
	start := slices.IndexFunc(words, func(word *syntax.Word) bool {
		return w.variables.expand(word) == "/etc/eks/bootstrap.sh" || slices.Contains(handlers, path.Base(w.variables.expand(word)))
	})
	if start < 0 || path.Base(literal(start)) != "bootstrap.sh" {
		return
	}
	named := false
	for i := start + 1; i < len(words); i++ {
		switch option := literal(i); {
		case strings.HasPrefix(option, "--") && i+1 < len(words):
			i++
			if key, ours := map[string]string{"--apiserver-endpoint": endpointKey, "--b64-cluster-ca": CAKey}[option]; ours {
				editWord(key, words[i])
			}
		case !named:
			named = true
			editWord(nameKey, words[i])
		}
	}
	if !named {
		w.edit(field{eksami.AL2, nameKey}, "")
	}
}
