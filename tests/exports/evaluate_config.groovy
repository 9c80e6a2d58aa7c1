// Evaluates Nextflow configs by Nextflow's rules of precedence, and prints what each process gets on attempts 1 to 4,
// and its errorStrategy after a kill for memory, a kill for time and an error of its own.
// Input and output are JSON, so the test needs one start of Groovy for all its cases.
import groovy.json.JsonOutput
import groovy.json.JsonSlurper

Integer.metaClass.getMB = { -> delegate }
Integer.metaClass.getM = { -> delegate }

class ProcessScope {
    List selectors = []
    Map defaults = [:]

    def propertyMissing(String name, value) { defaults[name] = value }

    def methodMissing(String pattern, arguments) {
        def directives = [:]
        Closure block = arguments[0]
        block.delegate = directives
        block.resolveStrategy = Closure.DELEGATE_ONLY
        block()
        selectors << [pattern: pattern, directives: directives]
    }
}

// Stands in for Nextflow's, which parses each file alone under the chosen profiles and merges them.
def loader = new GroovyClassLoader()
loader.parseClass('''
package nextflow.config
class ConfigBuilder {
    String chosen
    ConfigBuilder setBaseDir(folder) { this }
    ConfigBuilder setProfile(String name) { chosen = name; this }
    ConfigObject buildGivenFiles(List files) {
        def parser = new ConfigSlurper()
        parser.registerConditionalBlock('profiles', chosen)
        files.inject(new ConfigObject()) { merged, file -> merged.merge(parser.parse(file.text)) }
    }
}''')
def metadata = loader.parseClass('class Metadata { List configFiles; String projectDir, profile = "standard" }')

def selects = { String selector, String name ->
    def pattern = selector.trim()
    pattern.startsWith('!') ? !(name ==~ pattern.substring(1).trim()) : name ==~ pattern
}

def resolve = { value, Map task, workflow = null ->
    def scope = [task: task, workflow: workflow, params: [lenient: true]]
    value instanceof Closure ? value.rehydrate(scope, scope, null).call() : value
}

def results = new JsonSlurper().parse(System.in, 'UTF-8').collectEntries { label, example ->
    def scope = new ProcessScope()
    def process = { Closure block ->
        block.delegate = scope
        block.resolveStrategy = Closure.DELEGATE_ONLY
        block()
    }
    new GroovyShell(new Binding(process: process)).evaluate(example.config)
    def workflow = metadata.newInstance(configFiles: [[text: example.pipeline ?: ''], [text: example.config]])
    def processes = example.processes.collectEntries { String name, Map declared ->
        // Selectors apply by the name in the script, then by the alias, then by the qualified name.
        // They replace the script's own directives, and a default fills in what is still unset.
        def simple = name.tokenize(':').last()
        def matching = [declared.original ?: simple, simple, name].unique().collectMany { target ->
            scope.selectors.findAll { selects(it.pattern, target) }
        }
        def own = declared.script ? new GroovyShell().evaluate(declared.script) : declared.own ?: [:]
        def directives = matching.inject(scope.defaults + own) { merged, it -> merged + it.directives }
        def tasks = (1..4).collect { attempt ->
            def task = [process: name, attempt: attempt, target: directives]
            task + directives.subMap('cpus', 'memory', 'time').collectEntries { key, value -> [key, resolve(value, task)] }
        }
        def strategies = [afterKill: 137, afterTimeout: 140, afterError: 1].collectEntries { key, status ->
            [key, tasks.collect { resolve(directives.errorStrategy, it + [exitStatus: status], workflow) }]
        }
        def requests = [cpus: tasks[0].cpus, memory: tasks*.memory, time: tasks*.time].subMap(directives.keySet())
        [name, requests + strategies + [maxRetries: directives.maxRetries, selectors: matching.size()]]
    }
    [label, processes]
}
println JsonOutput.toJson(results)
