// Evaluates Nextflow configs, and prints what each named process gets on attempts 1 to 4:
// after a kill and, for the errorStrategy, also after an error of its own, without and with nf-core's label.
// Input and output are JSON, so the test needs one start of Groovy for all its cases.
import groovy.json.JsonOutput
import groovy.json.JsonSlurper

Integer.metaClass.getMB = { -> delegate }
Integer.metaClass.getM = { -> delegate }

class Selectors {
    List found = []

    def methodMissing(String pattern, arguments) {
        def directives = [:]
        Closure block = arguments[0]
        block.delegate = directives
        block.resolveStrategy = Closure.DELEGATE_ONLY
        block()
        found << [pattern: pattern, directives: directives]
    }
}

def selects = { String selector, String name ->
    def pattern = selector.trim()
    pattern.startsWith('!') ? !(name ==~ pattern.substring(1).trim()) : name ==~ pattern
}

def byAttempt = { Closure rule, Map task ->
    (1..4).collect { attempt ->
        def scope = [task: task + [attempt: attempt]]
        rule.rehydrate(scope, scope, null).call()
    }
}

def results = new JsonSlurper().parse(System.in, 'UTF-8').collectEntries { label, example ->
    def selectors = new Selectors()
    def process = { Closure block ->
        block.delegate = selectors
        block.resolveStrategy = Closure.DELEGATE_ONLY
        block()
    }
    new GroovyShell(new Binding(process: process)).evaluate(example.config)
    def processes = example.names.collectEntries { String name ->
        // Selectors apply first by the simple name, then by the qualified one.
        def matching = [name.tokenize(':').last(), name].unique().collectMany { target ->
            selectors.found.findAll { selects(it.pattern, target) }
        }
        def directives = matching.inject([:]) { merged, selector -> merged + selector.directives }
        def values = directives.collectEntries { key, value ->
            [key, value instanceof Closure ? byAttempt(value, [exitStatus: 137]) : value]
        }
        directives.errorStrategy?.with { strategy ->
            values.afterError = byAttempt(strategy, [exitStatus: 1])
            values.afterLabelledError = byAttempt(strategy, [exitStatus: 1, label: ['process_low', 'error_ignore']])
        }
        [name, values + [selectors: matching.size()]]
    }
    [label, processes]
}
println JsonOutput.toJson(results)
