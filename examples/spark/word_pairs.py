"""The pairs of words that most often go together:  spark-submit word_pairs.py FOLDER_OF_TEXTS"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

spark = SparkSession.builder.appName("word-pairs").getOrCreate()
lines = spark.read.text(sys.argv[1]).select(sql.split("value", " ").alias("words"))
following = sql.slice("words", 2, sql.size("words")).alias("second")
pairs = lines.select(sql.inline(sql.arrays_zip(sql.col("words").alias("first"), following))).dropna()
words = pairs.groupBy("first").agg(sql.count("*").alias("total"))
shares = pairs.groupBy("first", "second").count().join(words, "first").where("total > 100")
shares.orderBy(sql.desc(sql.col("count") / sql.col("total"))).show(10)
spark.stop()
