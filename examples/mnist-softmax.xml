<?xml version="1.0" encoding="utf-8"?>
<!-- Softmax regression on MNIST. docs/dense.md says where to get the four files,
     which belong in a folder named mnist beside this file. -->
<Configuration>
    <DataSetting>
        <CategoryNumber>10</CategoryNumber>
        <FeatureNumber>784</FeatureNumber>
        <TrainingData path="mnist/train-images-idx3-ubyte.gz" labelFile="mnist/train-labels-idx1-ubyte.gz"/>
        <ValidateData path="mnist/t10k-images-idx3-ubyte.gz" labelFile="mnist/t10k-labels-idx1-ubyte.gz"/>
    </DataSetting>
    <ModelSetting type="LR" savePath="mnist-softmax.pnet">
        <TrainEpoch>50</TrainEpoch>
        <LearningRate>0.1</LearningRate>
        <BatchSize>128</BatchSize>
    </ModelSetting>
</Configuration>
